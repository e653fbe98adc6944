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
      return filled(node, neutral_element(node.reduction(), node.dtype));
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

// A view that shows only one input of a concat is a view of that input.
Value view_of_part(const Node& node) {
  const Node& x = *node.inputs[0];
  const int axis = x.axis();
  if (!node.offsets()[axis].is_constant()) return {};
  int64_t first = node.offsets()[axis].constant(), last = first;
  for (int o = 0; o < node.rank(); ++o) {
    if (node.view().axes[o] != axis) continue;
    if (!node.shape[o].is_constant()) return {};
    (node.view().steps[o] < 0 ? first : last) += node.view().steps[o] * (node.shape[o].constant() - 1);
  }
  for (int64_t start = 0; const Node* part : x.inputs) {
    if (!part->shape[axis].is_constant() || first < start) break;
    const int64_t end = start + part->shape[axis].constant();
    if (last < end) {
      Node view = node;
      view.inputs = {part};
      view.offsets()[axis] = node.offsets()[axis] - start;
      return node.graph->add(std::move(view));
    }
    start = end;
  }
  return {};
}

Value simplify_view(const Node& node) {
  const Node& x = *node.inputs[0];
  if (const Value narrower = x.op == Op::concat ? view_of_part(node) : Value()) return narrower;
  View map = node.view();
  // An axis of one element walks nowhere; spelling that one way lets equal views be shared.
  for (int o = 0; o < node.rank(); ++o) {
    if (node.shape[o] == 1) map.axes[o] = -1;
    if (map.axes[o] < 0) map.steps[o] = 0;
  }
  if (x.op == Op::view) {
    const auto& [axes, steps, offsets] = x.view();
    map.offsets = offsets;
    for (int a = 0; a < x.rank(); ++a) {
      if (axes[a] >= 0) map.offsets[axes[a]] = map.offsets[axes[a]] + node.offsets()[a] * steps[a];
    }
    for (int o = 0; o < node.rank(); ++o) {
      if (map.axes[o] < 0) continue;
      map.steps[o] *= steps[map.axes[o]];
      map.axes[o] = axes[map.axes[o]];
    }
  }
  if (x.op == Op::view || map != node.view())
    return view(x.op == Op::view ? x.inputs[0] : &x, node.shape, std::move(map));

  bool is_identity = node.shape == x.shape;
  for (int o = 0; o < node.rank() && is_identity; ++o) {
    is_identity = node.shape[o] == 1 || (node.view().axes[o] == o && node.view().steps[o] == 1);
  }
  return is_identity ? Value(&x) : Value();
}

// A reshape that only adds and drops unit axes is a view, and so merges with its neighbours.
Value simplify_reshape(const Node& node) {
  const Node& x = *node.inputs[0];
  if (x.op == Op::reshape) return reshape(x.inputs[0], node.shape);
  if (const std::optional<HostTensor> value = uniform_value(&x)) return filled(node, *value);
  View map{.offsets = std::vector<Dim>(x.shape.size())};
  int source = 0;
  for (const Dim& dim : node.shape) {
    while (dim != 1 && source < x.rank() && x.shape[source] == 1) ++source;
    if (dim != 1 && (source == x.rank() || x.shape[source] != dim)) return {};
    map.axes.push_back(dim == 1 ? -1 : source++);
    map.steps.push_back(1);
  }
  return view(&x, node.shape, std::move(map));
}

// Where every input is broadcast along an axis, computes once and broadcasts the result.
Value hoist_broadcasts(const Node& node) {
  Node small = node;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const auto is_broadcast = [&](const Node* x) { return repeats_along(*x, axis); };
    if (node.shape[axis] == 1 || !std::all_of(node.inputs.begin(), node.inputs.end(), is_broadcast)) continue;
    small.shape[axis] = 1;
    for (const Node*& x : small.inputs) x = slice(x, axis, 0, 1).node();
  }
  return small.shape == node.shape ? Value() : broadcast(node.graph->add(std::move(small)), node.shape);
}

Value simplify_cast(Value x, DType type) {
  if (x.dtype() == type) return x;
  if (!is_call_of(x.node(), Fn::cast)) return {};
  const Value source = x.node()->inputs[0];
  const bool keeps_kind = is_float(x.dtype()) ? is_float(source.dtype()) && is_float(type)
                                              : is_integer(source.dtype()) && is_signed(x.dtype());
  return keeps_kind && bit_width(x.dtype()) > bit_width(source.dtype()) ? cast(source, type) : Value();
}

// A choice between two constants, as in an attention mask, is rounded now and not for every element.
Value simplify_strict_cast(const Node& x, DType type) {
  if (!is_call_of(&x, Fn::select)) return {};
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
  switch (node.fn()) {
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
  if (node.op == Op::chunk || node.op == Op::assemble) return nullptr;
  if (const Value simpler = without_empty_tensors(node); simpler || is_empty(node)) return simpler.node();
  if (const Value simpler = simplify_structure(node)) return simpler.node();
  return fold(node);
}

}  // namespace weft::ir
