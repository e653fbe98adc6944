// Pack and Unpack: groups of digits, whose numbers are laid end to end as bits.
#include <bit>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"

namespace weft::ops {
namespace {

// The values of the places of a number in some base.
struct Places {
  Places(int64_t radix, int64_t count) {
    for (int64_t value = 1; std::ssize(values) < count; value *= radix) {
      if (value > INT64_MAX / radix) malformed("group_size is {}; radix to that power must be below 2^63", count);
      values.push_back(value);
    }
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values.back() * radix - 1)));
  }

  int64_t count() const { return std::ssize(values); }
  DType type() const { return bits <= 32 ? DType::u32 : DType::u64; }

  // Each number becomes its digits, lowest first, along the last axis.
  Value split(Value numbers, int64_t radix) const {
    const Value digits = unsqueeze(cast(numbers, type()), -1) / table(numbers.graph()) % static_cast<double>(radix);
    return merge_axes(cast(digits, DType::u32), numbers.rank() - 1, 2);
  }

  // The reverse. Digits that are missing at the end are zero.
  Value join(Value digits) const {
    const int axis = digits.rank() - 1;
    const Dim numbers = ceil_div(digits.dim(axis), count());
    const Value whole = pad_axis(cast(digits, type()), axis, 0, numbers * count() - digits.dim(axis), 0);
    return squeeze(reduce_sum(split_axis(whole, axis, {numbers, count()}) * table(digits.graph()), {axis + 1}), -1);
  }

  Value table(Graph& graph) const { return constant(graph, HostTensor::from_integers(type(), {count()}, values)); }

  std::vector<int64_t> values;
  int64_t bits = 0;  // Of the largest number.
};

int64_t code_radix(Node& n) {
  if (n.has_attr("bits") == n.has_attr("radix") || n.has_attr("radix") != n.has_attr("group_size"))
    invalid("give either bits, or radix and group_size");
  const int64_t radix = n.has_attr("bits") ? 1 << std::min<int64_t>(positive_attr(n, "bits"), 9) : n.int_attr("radix");
  if (radix < 2 || radix > 256) invalid("codes must have 1 to 8 bits, or a radix from 2 to 256");
  return radix;
}

Places word_places(DType type) {
  if (type != DType::u8 && type != DType::u32) invalid("packed words are {}; use uint8 or uint32", name(type));
  return {2, bit_width(type)};
}

// The widest group has 63 bits, so its highest place fits.
Places bit_places(const Places& group) { return {2, group.bits}; }

Value pack(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 1);
  if (x.dtype() != DType::u8) invalid("the codes are {}; they must be uint8", name(x.dtype()));
  const int axis = x.axis(n.int_attr("axis", -1));
  const DType type = n.type_attr("output_type", DType::u8);
  const Places group(code_radix(n), positive_attr(n, "group_size", 1));
  const Value bits = bit_places(group).split(group.join(move_axis(x, axis, -1)), 2);
  return move_axis(cast(word_places(type).join(bits), type), -1, axis);
}

Value unpack_op(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 1);
  const int axis = x.axis(n.int_attr("axis", -1));
  const int64_t radix = code_radix(n);
  const Places group(radix, positive_attr(n, "group_size", 1)), word = word_places(x.dtype());
  const Dim count = n.dim_of(scalar_input(n, 1));
  if (is_less(count, 0)) invalid("count is {}; it cannot be negative", count.hint());
  const Dim used = ceil_div(count, group.count()) * group.bits;
  if (!is_equal(x.dim(axis), ceil_div(used, word.bits))) {
    invalid("{} codes take {} words, but axis {} has {}", count.hint(), ceil_div(used, word.bits).hint(), axis,
            x.dim(axis).hint());
  }
  const Value bits = slice(word.split(move_axis(x, axis, -1), 2), -1, 0, used);
  return move_axis(cast(slice(group.split(bit_places(group).join(bits), radix), -1, 0, count), DType::u8), -1, axis);
}

constexpr Operator kOperators[] = {{"Pack", 29, pack}, {"Unpack", 29, unpack_op}};

}  // namespace

Family packing_operators() { return kOperators; }

}  // namespace weft::ops
