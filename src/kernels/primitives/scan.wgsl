// Running totals along rows. A TEAM of invocations walks each row in rounds, in which every member takes EACH
// neighbouring elements. Hooks: load(row, column), store(row, column, value), combine(a, b), neutral().

var<workgroup> totals: array<Element, THREADS>;

fn run(group: u32, thread: u32) {
  let member = thread % TEAM;
  let row = group * (THREADS / TEAM) + thread / TEAM;
  var carried = neutral();
  for (var start = 0u; start < row_length(); start += TEAM * EACH) {
    let first = start + member * EACH;
    var own: array<Element, EACH>;
    var total = neutral();
    @unroll for (var i = 0u; i < EACH; i++) {
      if (row < row_count() && first + i < row_length()) { total = combine(total, load(row, first + i)); }
      own[i] = total;
    }

    totals[thread] = total;
    workgroupBarrier();
    for (var reach = 1u; reach < TEAM; reach *= 2u) {
      if (member >= reach) { total = combine(totals[thread - reach], total); }
      workgroupBarrier();
      totals[thread] = total;
      workgroupBarrier();
    }

    var before = carried;
    if (member > 0u) { before = combine(before, totals[thread - 1u]); }
    @unroll for (var i = 0u; i < EACH; i++) {
      if (row < row_count() && first + i < row_length()) { store(row, first + i, combine(before, own[i])); }
    }
    carried = combine(carried, totals[thread - member + TEAM - 1u]);
    workgroupBarrier();
  }
}
