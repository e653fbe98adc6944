#include "ir/simplify.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/scalar_functions.h"

namespace weft::ir {
namespace {

bool is_empty(const Node& node) { return std::find(node.shape.begin(), node.shape.end(), Dim(0)) != node.shape.end(); }

Value filled(const Node& node, const HostTensor& element) {
  return broadcast(constant(*node.graph, element), node.shape);
}

Value zeros(const Node& node) { return filled(node, HostTensor(node.dtype, {})); }

bool is_number(Value x, double number) {
  const std::optional<HostTensor> value = uniform_value(x);
  return value && value->real(0) == number;
}

// Every empty tensor is a broadcast zero, and no other node has an empty input.
Value without_empty_tensors(const Node& node) {
  if (is_empty(node)) {
    const bool canonical = node.op == Op::view && node.inputs[0]->op == Op::constant && node.inputs[0]->rank() == 0;
    return canonical ? Value() : zeros(node);
  }
  if (std::none_of(node.inputs.begin(), node.inputs.end(), [](const Node* x) { return is_empty(*x); })) return {};
  switch (node.op) {
    case Op::pad:
      return broadcast(node.inputs[1], node.shape);
    case Op::scatter:
      return node.inputs[0];
    case Op::reduce:
      return filled(node, neutral_element(node.reduction, node.dtype));
    case Op::matmul:
    case Op::conv:
      return zeros(node);
    case Op::concat: {
      Node shorter = node;
      std::erase_if(shorter.inputs, [](const Node* x) { return is_empty(*x); });
      return node.graph->add(std::move(shorter));
    }
    default:
      invalid("elements are read from an empty tensor");
  }
}

// A view of a concat that shows only one of its parts is a view of that part.
Value view_of_part(const Node& node) {
  const Node& x = *node.inputs[0];
  const int axis = x.axes[0];
  if (x.slot != 0 || !node.offsets[axis].is_constant()) return {};
  int64_t first = node.offsets[axis].constant(), last = first;
  for (int o = 0; o < node.rank(); ++o) {
    if (node.axes[o] != axis) continue;
    if (!node.shape[o].is_constant()) return {};
    (node.steps[o] < 0 ? first : last) += node.steps[o] * (node.shape[o].constant() - 1);
  }
  for (int64_t start = 0; const Node* part : x.inputs) {
    if (!part->shape[axis].is_constant() || first < start) break;
    const int64_t end = start + part->shape[axis].constant();
    if (last < end) {
      Node view = node;
      view.inputs = {part};
      view.offsets[axis] = node.offsets[axis] - start;
      return node.graph->add(std::move(view));
    }
    start = end;
  }
  return {};
}

Value simplify_view(const Node& node) {
  const Node& x = *node.inputs[0];
  if (const Value narrower = x.op == Op::concat ? view_of_part(node) : Value()) return narrower;
  Node merged = node;
  // An axis of one element walks nowhere; spelling that one way lets equal views be shared.
  for (int o = 0; o < node.rank(); ++o) {
    if (node.shape[o] == 1) merged.axes[o] = -1;
    if (merged.axes[o] < 0) merged.steps[o] = 0;
  }
  if (x.op == Op::view) {
    merged.inputs = x.inputs;
    merged.offsets = x.offsets;
    for (int a = 0; a < x.rank(); ++a) {
      if (x.axes[a] >= 0) merged.offsets[x.axes[a]] = merged.offsets[x.axes[a]] + node.offsets[a] * x.steps[a];
    }
    for (int o = 0; o < node.rank(); ++o) {
      if (merged.axes[o] < 0) continue;
      merged.steps[o] *= x.steps[merged.axes[o]];
      merged.axes[o] = x.axes[merged.axes[o]];
    }
  }
  if (merged.inputs != node.inputs || merged.axes != node.axes || merged.steps != node.steps)
    return node.graph->add(std::move(merged));

  bool is_identity = node.shape == x.shape;
  for (int o = 0; o < node.rank() && is_identity; ++o) {
    is_identity = node.shape[o] == 1 || (node.axes[o] == o && node.steps[o] == 1);
  }
  return is_identity ? Value(&x) : Value();
}

// A reshape that only adds and drops unit axes is a view, and so merges with its neighbours.
Value simplify_reshape(const Node& node) {
  const Node& x = *node.inputs[0];
  if (x.op == Op::reshape) return reshape(x.inputs[0], node.shape);
  if (const std::optional<HostTensor> value = uniform_value(&x)) return filled(node, *value);
  Node view{.op = Op::view, .dtype = node.dtype, .shape = node.shape, .inputs = node.inputs};
  view.offsets.assign(x.shape.size(), 0);
  int source = 0;
  for (const Dim& dim : node.shape) {
    while (dim != 1 && source < x.rank() && x.shape[source] == 1) ++source;
    if (dim != 1 && (source == x.rank() || x.shape[source] != dim)) return {};
    view.axes.push_back(dim == 1 ? -1 : source++);
    view.steps.push_back(1);
  }
  return node.graph->add(std::move(view));
}

// Where every input is broadcast along an axis, computes once and broadcasts the result.
Value hoist_broadcasts(const Node& node) {
  Node small = node;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const auto is_broadcast = [&](const Node* x) { return x->op == Op::view && x->axes[axis] < 0; };
    if (node.shape[axis] == 1 || !std::all_of(node.inputs.begin(), node.inputs.end(), is_broadcast)) continue;
    small.shape[axis] = 1;
    for (const Node*& x : small.inputs) x = slice(x, axis, 0, 1).node();
  }
  return small.shape == node.shape ? Value() : broadcast(node.graph->add(std::move(small)), node.shape);
}

Value simplify_cast(Value x, DType type) {
  if (x.dtype() == type) return x;
  if (x.node()->op != Op::elementwise || x.node()->fn != Fn::cast) return {};
  const Value source = x.node()->inputs[0];
  const bool keeps_kind = is_float(x.dtype()) ? is_float(source.dtype()) && is_float(type)
                                              : is_integer(source.dtype()) && is_signed(x.dtype());
  return keeps_kind && bit_width(x.dtype()) > bit_width(source.dtype()) ? cast(source, type) : Value();
}

// A choice between two constants, as in an attention mask, is rounded now and not for every element.
Value simplify_strict_cast(const Node& x, DType type) {
  if (x.op != Op::elementwise || x.fn != Fn::select) return {};
  const std::optional<HostTensor> a = uniform_value(x.inputs[1]), b = uniform_value(x.inputs[2]);
  if (!a || !b) return {};
  return select(x.inputs[0], scalar(*x.graph, type, a->real(0)), scalar(*x.graph, type, b->real(0)));
}

Value simplify_power(Value base, Value exponent) {
  if (is_number(exponent, 1)) return base;
  if (is_number(exponent, 2)) return base * base;
  if (is_number(exponent, 3)) return base * base * base;
  return is_number(exponent, 0.5) ? sqrt(base) : Value();
}

Value simplify_algebra(const Node& node) {
  const Value a = node.inputs.front();
  const Value b = node.inputs.back();
  switch (node.fn) {
    case Fn::cast:
      return simplify_cast(a, node.dtype);
    case Fn::strict_cast:
      return simplify_strict_cast(*a.node(), node.dtype);
    case Fn::bitcast:
      return a.dtype() == node.dtype ? a : Value();
    case Fn::add:
      return is_number(b, 0) ? a : is_number(a, 0) ? b : Value();
    case Fn::sub:
      return is_number(b, 0) ? a : Value();
    case Fn::mul:
      return is_number(b, 1) ? a : is_number(a, 1) ? b : Value();
    case Fn::div:
      return is_number(b, 1) ? a : Value();
    case Fn::pow:
      return simplify_power(a, b);
    case Fn::select:
      return is_number(a, 1) ? node.inputs[1] : is_number(a, 0) ? b : Value();
    default:
      return {};
  }
}

Value simplify_structure(const Node& node) {
  switch (node.op) {
    case Op::view:
      return simplify_view(node);
    case Op::reshape:
      return simplify_reshape(node);
    case Op::elementwise: {
      const Value simpler = simplify_algebra(node);
      return simpler ? simpler : hoist_broadcasts(node);
    }
    case Op::scan:
      return node.shape.back() == 1 ? node.inputs[0] : nullptr;
    case Op::pad:
    case Op::concat:
    case Op::reduce:
      return node.shape == node.inputs[0]->shape ? node.inputs[0] : nullptr;
    default:
      return {};
  }
}

}  // namespace

const Node* simplify(const Node& node) {
  // A slot on a reshape or a concat says how it is stored, which must not be lost.
  if (node.slot != 0 && (node.op == Op::reshape || node.op == Op::concat)) return nullptr;
  if (const Value simpler = without_empty_tensors(node); simpler || is_empty(node)) return simpler.node();
  if (const Value simpler = simplify_structure(node)) return simpler.node();
  return fold(node);
}

}  // namespace weft::ir
