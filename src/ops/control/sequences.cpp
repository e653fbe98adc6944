// Sequences and optionals exist only while lowering: their lengths are fixed in each plan. The exception is a sequence
// that enters a Loop's body, which sees only a handle to it.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/lowering/lowerer.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

Results one_sequence(std::vector<Value> items) { return {Item::sequence(std::move(items))}; }

// A position in the sequence that is input 0, no greater than `last`, which is also the default.
int64_t position_input(Node& n, size_t index, int64_t last) {
  const int64_t length = std::ssize(n.sequence(0));
  const int64_t position = n.has_input(index) ? n.int_of(scalar_input(n, index)) : last;
  if (position < -length || position > last) invalid("position {} is outside a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

bool has_handle(Node& n) { return n.item(0).kind == BundleKind::handle; }

// The same for a handle. The last position is `beyond` past that of the last tensor.
Value handle_position(Node& n, size_t index, int64_t beyond) {
  const Dim length = n.dim_of(n.item(0).tensor()), last = length - 1 + beyond;
  const Dim position = n.has_input(index) ? n.dim_of(scalar_input(n, index)) : last;
  if (is_less(position, -length) || is_less(last, position))
    invalid("position {} is outside a sequence of {}", position.hint(), length.hint());
  return size_scalar(n.graph(), DType::i64, is_less(position, 0) ? position + length : position);
}

Item ask_at_position(Node& n, Break::Request request) {
  n.ignore_inputs({1});  // Once the answer is in hand.
  return n.lowerer().ask(request, [&] { return Results{n.item(0), handle_position(n, 1, 0)}; });
}

Results sequence_empty(Node& n) {
  n.ignore_attr("dtype");
  return one_sequence({});
}

Results sequence_construct(Node& n) { return one_sequence(n.inputs()); }

Value sequence_length(Node& n) {
  return has_handle(n) ? n.item(0).tensor() : size_scalar(n.graph(), DType::i64, std::ssize(n.sequence(0)));
}

Value sequence_at(Node& n) {
  if (has_handle(n)) return ask_at_position(n, Break::Request::at).tensor();
  return n.sequence(0)[position_input(n, 1, std::ssize(n.sequence(0)) - 1)];
}

Results sequence_insert(Node& n) {
  if (has_handle(n)) {
    n.ignore_inputs({1, 2});  // Once the answer is in hand.
    const auto operands = [&] {
      return Results{n.item(0), n.has_input(2) ? handle_position(n, 2, 1) : Item(), n.input(1)};
    };
    return {n.lowerer().ask(Break::Request::insert, operands)};
  }
  std::vector<Value> items = n.sequence(0);
  if (!items.empty() && items.front().dtype() != n.input(1).dtype()) {
    invalid("a sequence of {} cannot hold {}", name(items.front().dtype()), name(n.input(1).dtype()));
  }
  items.insert(items.begin() + position_input(n, 2, std::ssize(items)), n.input(1));
  return one_sequence(items);
}

Results sequence_erase(Node& n) {
  if (has_handle(n)) return {ask_at_position(n, Break::Request::erase)};
  std::vector<Value> items = n.sequence(0);
  items.erase(items.begin() + position_input(n, 1, std::ssize(items) - 1));
  return one_sequence(items);
}

Results split_to_sequence(Node& n) {
  const Value x = n.input(0);
  const int axis = x.axis(n.int_attr("axis", 0));
  const bool keeps_axis = n.flag_attr("keepdims", true) || n.has_input(1);
  if (n.has_input(1) && n.input(1).rank() > 0) return one_sequence(cut(x, axis, n.dims_of(n.input(1))));
  const Dim length = n.has_input(1) ? n.dim_of(n.input(1)) : 1;
  if (is_less(length, 1)) invalid("split is {}; it must be positive", length.hint());
  std::vector<Dim> lengths(unrolled_count("pieces", ceil_div(x.dim(axis), length)), length);
  if (!lengths.empty()) lengths.back() = x.dim(axis) - length * (std::ssize(lengths) - 1);
  std::vector<Value> pieces = cut(x, axis, lengths);
  if (!keeps_axis) {
    for (Value& piece : pieces) piece = squeeze(piece, axis);
  }
  return one_sequence(pieces);
}

Value concat_from_sequence(Node& n) {
  const std::vector<Value>& items = n.sequence(0);
  if (items.empty()) invalid("the sequence is empty; there must be something to concatenate");
  return n.flag_attr("new_axis") ? stack(items, n.int_attr("axis")) : concat_many(items, n.int_attr("axis"));
}

Results optional(Node& n) {
  n.ignore_attr("type");
  return {n.has_input(0) ? n.item(0) : Item()};
}

Value optional_has_element(Node& n) { return scalar(n.graph(), DType::boolean, n.has_input(0) ? 1 : 0); }

Results optional_get_element(Node& n) {
  if (!n.has_input(0)) invalid("the optional is empty; test it with OptionalHasElement first");
  return {n.item(0)};
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", 11, concat_from_sequence},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, optional_get_element},
    {"OptionalHasElement", 15, optional_has_element},
    {"SequenceAt", 11, sequence_at},
    {"SequenceConstruct", 11, sequence_construct},
    {"SequenceEmpty", 11, sequence_empty},
    {"SequenceErase", 11, sequence_erase},
    {"SequenceInsert", 11, sequence_insert},
    {"SequenceLength", 11, sequence_length},
    {"SplitToSequence", 11, split_to_sequence},
};

}  // namespace

Family sequences_operators() { return kOperators; }

}  // namespace weft::ops
