// Greedy suppression of one list of boxes in one workgroup. Each round tests THREADS boxes at once against those kept
// before it; one invocation then settles the few that survive among themselves.
// Hooks: corner(list, box, part), box_count(list), threshold(), store(list, place, box), kept(list, place).

var<workgroup> survives: array<u32, THREADS>;
var<workgroup> kept_count: u32;

fn corners(list: u32, box: u32) -> vec4f {
  return vec4f(corner(list, box, 0u), corner(list, box, 1u), corner(list, box, 2u), corner(list, box, 3u));
}

fn area(sides: vec2f) -> f32 { return sides.x * sides.y; }

// Whether one of the boxes kept in places `first` up to `end` suppresses this one.
fn is_covered(list: u32, box: u32, first: u32, end: u32) -> bool {
  let a = corners(list, box);
  for (var place = first; place < end; place += 1u) {
    let b = corners(list, u32(kept(list, place)));
    let overlap = area(max(min(a.zw, b.zw) - max(a.xy, b.xy), vec2f()));
    let both = area(a.zw - a.xy) + area(b.zw - b.xy) - overlap;
    if (overlap > 0.0 && precise_quotient(overlap, both) > threshold()) { return true; }
  }
  return false;
}

fn run(list: u32, thread: u32) {
  let count = min(u32(max(box_count(list), 0)), list_length());
  if (thread == 0u) { kept_count = 0u; }
  var earlier = workgroupUniformLoad(&kept_count);
  for (var first = 0u; first < count && earlier < limit(); first += THREADS) {
    survives[thread] = u32(first + thread < count && !is_covered(list, min(first + thread, count - 1u), 0u, earlier));
    workgroupBarrier();
    if (thread == 0u) {
      var total = earlier;
      for (var i = 0u; i < THREADS && total < limit(); i++) {
        if (survives[i] == 0u) { continue; }
        if (is_covered(list, first + i, earlier, total)) { continue; }
        store(list, total, i32(first + i));
        total += 1u;
      }
      kept_count = total;
    }
    storageBarrier();
    earlier = workgroupUniformLoad(&kept_count);
  }
  for (var place = earlier + thread; place < limit(); place += THREADS) { store(list, place, -1); }
}
