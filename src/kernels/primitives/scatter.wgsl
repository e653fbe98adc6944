// Applies updates to a copy of the data. Hooks: destination(i), an address that is negative if out of range;
// update(i); apply(address, value).

fn run(group: u32, thread: u32) {
  let id = group * THREADS + thread;
  if (OWNERS == 0u) {
    if (id >= update_count()) { return; }
    let address = destination(id);
    if (address >= 0) { apply(u32(address), update(id)); }
    return;
  }
  // Nothing is atomic over 64 bits, so each invocation owns some of the addresses and looks through all the updates.
  for (var i = 0u; i < update_count(); i++) {
    let address = destination(i);
    if (address >= 0 && u32(address) % max(OWNERS, 1u) == id) { apply(u32(address), update(i)); }
  }
}
