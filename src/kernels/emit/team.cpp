#include "kernels/emit/team.h"

namespace weft::kernels {

// In a large team, a few leaders first combine some members each.
void Team::reduce(Body& body, const Values& variables, const Combine& combine, Receiver receiver) const {
  if (size == 1) return;
  const int64_t leaders = size <= 8 ? size : int64_t{1} << (std::bit_width(static_cast<uint64_t>(size)) / 2);
  Values arrays;
  for (const Value& variable : variables) {
    const std::string name = memory != nullptr ? format("{}{}", memory, arrays.size()) : variable->name;
    arrays.push_back(body.shader().workgroup_array("shared_" + name, variable.type(), threads));
    body.assign(arrays.back()[kThread], variable);
  }
  const auto gather = [&](size_t i, const Value& at) {
    body.assign(variables[i], combine(variables[i], arrays[i][at]));
  };
  body.barrier();
  if (leaders < size) {
    body.when(member < leaders, [&] {
      for (size_t i = 0; i < variables.size(); ++i) {
        for (int64_t offset = leaders; offset < size; offset += leaders)
          body.when(offset + leaders <= size ? kir::boolean(true) : member < size - offset,
                    [&] { gather(i, kThread + offset); });
        body.assign(arrays[i][kThread], variables[i]);
      }
    });
    body.barrier();
  }
  body.when(receiver == Receiver::all ? kir::boolean(true) : equal(member, 0), [&] {
    for (size_t i = 0; i < variables.size(); ++i) {
      body.assign(variables[i], arrays[i][kThread - member]);
      for (int64_t leader = 1; leader < leaders; ++leader) gather(i, kThread - member + leader);
    }
  });
}

void for_each_item(Body& body, const Expr& member, int64_t size, const Dim& count, bool is_unrolled,
                   const std::function<void(const Expr& item, const Value& exists)>& visit) {
  if (!is_unrolled)
    return body.loop(body.index(member), count, size, [&](const Expr& item) { visit(item, kir::boolean(true)); });
  for (int64_t first = 0; first < count.constant(); first += size) {
    const Value exists = body.less(member + first, count);
    visit(is_true(exists) ? member + first : body.clamped(body.index(member + first), count), exists);
  }
}

}  // namespace weft::kernels
