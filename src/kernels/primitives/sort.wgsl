// A stable merge of rows that consist of sorted runs of RUN keys. Each key finds its own place, by searching every
// other run for the keys that go before it. Hooks: load(row, column), precedes(a, b), store(row, place, column).

fn run(group: u32, thread: u32) {
  let id = group * THREADS + thread;
  let row = id / row_length();
  let column = id % row_length();
  if (row >= row_count()) { return; }

  let key = load(row, column);
  var place = column % RUN;
  let own_start = column - place;
  for (var start = 0u; start < row_length(); start += RUN) {
    if (start == own_start) { continue; }
    var low = start;
    var high = min(start + RUN, row_length());
    while (low < high) {
      let middle = (low + high) / 2u;
      let other = load(row, middle);
      // Of equal keys, those of earlier runs go first.
      if (select(precedes(other, key), !precedes(key, other), start < own_start)) {
        low = middle + 1u;
      } else {
        high = middle;
      }
    }
    place += low - start;
  }
  store(row, place, i32(column));
}
