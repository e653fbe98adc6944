#include "ir/suppress.h"

#include <algorithm>

#include "base/error.h"

namespace weft::ir {
namespace {

// In float32, so that a ratio that equals the threshold there is not above it here.
bool overlap(const HostTensor& boxes, int64_t a, int64_t b, float threshold) {
  const auto corner = [&](int64_t box, int part) { return static_cast<float>(boxes.real(box * 4 + part)); };
  const auto area = [&](int64_t box) { return (corner(box, 2) - corner(box, 0)) * (corner(box, 3) - corner(box, 1)); };
  const auto shared_side = [&](int axis) {
    const float high = std::min(corner(a, 2 + axis), corner(b, 2 + axis));
    return std::max(high - std::max(corner(a, axis), corner(b, axis)), 0.0F);
  };
  const float shared = shared_side(0) * shared_side(1);
  return shared > 0 && shared / (area(a) + area(b) - shared) > threshold;
}

}  // namespace

Value suppress(Value boxes, Value counts, Value threshold, const Dim& limit) {
  expect(boxes.rank() == 3 && boxes.dtype() == DType::f32 && threshold.rank() == 0, "lists of float32 boxes");
  const Nodes inputs = {boxes.node(), broadcast(counts, {boxes.dim(0)}).node(), threshold.node()};
  return boxes.graph().add({.op = Op::suppress, .dtype = DType::i32, .shape = {boxes.dim(0), limit}, .inputs = inputs});
}

void evaluate_suppress(const std::vector<HostTensor>& inputs, HostTensor& out) {
  const int64_t length = inputs[0].shape()[1], limit = out.shape()[1];
  const auto threshold = static_cast<float>(inputs[2].real(0));
  for (int64_t list = 0; list < out.shape()[0]; ++list) {
    const int64_t first = list * length;
    std::vector<int64_t> kept;
    for (int64_t box = 0; box < std::min(inputs[1].integer(list), length) && std::ssize(kept) < limit; ++box) {
      const auto covers = [&](int64_t other) { return overlap(inputs[0], first + other, first + box, threshold); };
      if (std::ranges::none_of(kept, covers)) kept.push_back(box);
    }
    kept.resize(limit, -1);
    for (int64_t i = 0; i < limit; ++i) out.set_integer(list * limit + i, kept[i]);
  }
}

}  // namespace weft::ir
