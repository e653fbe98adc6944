#include "ir/evaluate.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "ir/linear_attention.h"
#include "ir/recurrent.h"
#include "ir/scalar_functions.h"
#include "ir/suppress.h"

namespace weft::ir {
namespace {

using Inputs = std::vector<HostTensor>;

// Calls visit(flat position, coordinates) for each element of a shape.
template <class Visit>
void for_each_element(const Extents& shape, Visit visit) {
  Extents at(shape.size());
  for (int64_t flat = 0, count = element_count(shape); flat < count; ++flat) {
    visit(flat, at);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++at[axis] < shape[axis]) break;
      at[axis] = 0;
    }
  }
}

// Negative if out of range.
int64_t flatten(const Extents& at, const Extents& shape) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (at[axis] < 0 || at[axis] >= shape[axis]) return -1;
    flat = flat * shape[axis] + at[axis];
  }
  return flat;
}

// A running total in the widest type of its kind.
class Total {
 public:
  Total(Reduction how, DType type) : function_(&scalar_function(combiner(how))), type_(type) {
    const HostTensor start = neutral_element(how, type);
    real_ = start.real(0);
    integer_ = start.integer(0);
  }
  void add(const HostTensor& x, int64_t at) {
    if (is_float(type_)) {
      real_ = function_->real(real_, x.real(at));
    } else {
      integer_ = function_->integer(integer_, x.integer(at), type_);
    }
  }
  void add_product(const HostTensor& a, int64_t a_at, const HostTensor& b, int64_t b_at) {
    if (is_float(type_)) {
      real_ += a.real(a_at) * b.real(b_at);
    } else {
      integer_ = static_cast<int64_t>(static_cast<uint64_t>(integer_) +
                                      static_cast<uint64_t>(a.integer(a_at)) * static_cast<uint64_t>(b.integer(b_at)));
    }
  }
  void store(HostTensor& out, int64_t at) const {
    is_float(type_) ? out.set_real(at, real_) : out.set_integer(at, integer_);
  }

 private:
  const ScalarFunction* function_;
  DType type_;
  double real_;
  int64_t integer_;
};

void elementwise(Fn fn, const Inputs& in, HostTensor& out) {
  const ScalarFunction& function = scalar_function(fn);
  const HostTensor& a = in.front();
  const HostTensor& b = in.back();
  for (int64_t i = 0; i < out.size(); ++i) {
    if (fn == Fn::bitcast) {
      out.set_bits(i, a.bits(i));
    } else if (fn == Fn::select) {
      out.set_bits(i, in[a.bits(i) != 0 ? 1 : 2].bits(i));
    } else if (fn == Fn::cast || fn == Fn::strict_cast) {
      is_float(a.dtype()) || is_float(out.dtype()) ? out.set_real(i, a.real(i)) : out.set_integer(i, a.integer(i));
    } else if (is_float(a.dtype())) {
      out.set_real(i, function.real(a.real(i), b.real(i)));
    } else {
      out.set_integer(i, function.integer(a.integer(i), b.integer(i), a.dtype()));
    }
  }
}

void copy_view(const Node& node, const Extents& offsets, const HostTensor& x, HostTensor& out) {
  Extents source;
  for_each_element(out.shape(), [&](int64_t flat, const Extents& at) {
    source = offsets;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (node.view().axes[axis] >= 0) source[node.view().axes[axis]] += at[axis] * node.view().steps[axis];
    }
    const int64_t position = flatten(source, x.shape());
    expect(position >= 0, "a view within its input");
    out.set_bits(flat, x.bits(position));
  });
}

// Copies x into `out` at `offsets`.
void place(const HostTensor& x, const Extents& offsets, HostTensor& out) {
  Extents target(offsets.size());
  for_each_element(x.shape(), [&](int64_t flat, const Extents& at) {
    std::transform(at.begin(), at.end(), offsets.begin(), target.begin(), std::plus());
    out.set_bits(flatten(target, out.shape()), x.bits(flat));
  });
}

void concat(int axis, const Inputs& parts, HostTensor& out) {
  Extents offsets(out.shape().size());
  for (const HostTensor& part : parts) {
    place(part, offsets, out);
    offsets[axis] += part.shape()[axis];
  }
}

void gather(const Inputs& in, HostTensor& out) {
  const Extents& shape = in[0].shape();
  Extents source(shape.size());
  for (int64_t i = 0; i < out.size(); ++i) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      source[axis] = std::clamp<int64_t>(in[axis + 1].integer(i), 0, shape[axis] - 1);
    out.set_bits(i, in[0].bits(flatten(source, shape)));
  }
}

void scatter(Reduction how, const Inputs& in, HostTensor& out) {
  Extents target(out.shape().size());
  place(in[0], target, out);
  for (int64_t i = 0; i < in[1].size(); ++i) {
    for (size_t axis = 0; axis < target.size(); ++axis) target[axis] = in[axis + 2].integer(i);
    const int64_t position = flatten(target, out.shape());
    if (position < 0) continue;
    if (how == Reduction::replace) {
      out.set_bits(position, in[1].bits(i));
      continue;
    }
    Total total(how, out.dtype());
    total.add(out, position);
    total.add(in[1], i);
    total.store(out, position);
  }
}

// A decoder's attention mask is summed for every token, while the GPU waits.
void sum_int64_rows(const HostTensor& x, HostTensor& out) {
  const std::byte* next = x.bytes().data();
  for (int64_t row = 0; row < out.size(); ++row) {
    uint64_t total = 0, term = 0;
    for (int64_t left = x.shape().back(); left > 0; --left, next += sizeof term) {
      std::memcpy(&term, next, sizeof term);
      total += term;
    }
    out.set_bits(row, total);
  }
}

void reduce(const Node& node, const HostTensor& x, HostTensor& out) {
  if (x.dtype() == DType::i64 && node.reduction() == Reduction::sum && node.reduced_axes() == Axes{node.rank() - 1})
    return sum_int64_rows(x, out);
  std::vector<Total> totals(static_cast<size_t>(out.size()), Total(node.reduction(), x.dtype()));
  Extents target;
  for_each_element(x.shape(), [&](int64_t flat, const Extents& at) {
    target = at;
    for (const int axis : node.reduced_axes()) target[axis] = 0;
    totals[static_cast<size_t>(flatten(target, out.shape()))].add(x, flat);
  });
  for (int64_t i = 0; i < out.size(); ++i) totals[static_cast<size_t>(i)].store(out, i);
}

void extremes(const HostTensor& x, HostTensor& out) {
  for (const Reduction how : {Reduction::min, Reduction::max}) {
    Total total(how, x.dtype());
    for (int64_t i = 0; i < x.size(); ++i) total.add(x, i);
    total.store(out, how == Reduction::max ? 1 : 0);
  }
}

void scan(Reduction how, const HostTensor& x, HostTensor& out) {
  for (int64_t row = 0, length = x.shape().back(); row < x.size(); row += length) {
    Total total(how, x.dtype());
    for (int64_t i = row; i < row + length; ++i) {
      total.add(x, i);
      total.store(out, i);
    }
  }
}

void sort(const HostTensor& x, HostTensor& out) {
  const auto before = [&](int64_t a, int64_t b) {
    if (!is_float(x.dtype())) return scalar_function(Fn::less).integer(x.integer(a), x.integer(b), x.dtype()) != 0;
    return x.real(a) < x.real(b) || (!std::isnan(x.real(a)) && std::isnan(x.real(b)));
  };
  std::vector<int64_t> order(static_cast<size_t>(x.shape().back()));
  for (int64_t row = 0; row < x.size(); row += x.shape().back()) {
    std::iota(order.begin(), order.end(), row);
    std::stable_sort(order.begin(), order.end(), before);
    for (size_t i = 0; i < order.size(); ++i) out.set_integer(row + static_cast<int64_t>(i), order[i] - row);
  }
}

void matmul(const HostTensor& a, const HostTensor& b, HostTensor& out) {
  const int64_t rows = a.shape()[a.shape().size() - 2];
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  const Total zero(Reduction::sum, out.dtype());
  for (int64_t i = 0; i < out.size(); ++i) {
    const int64_t row = i / columns;
    Total total = zero;
    for (int64_t k = 0; k < depth; ++k)
      total.add_product(a, row * depth + k, b, (row / rows * depth + k) * columns + i % columns);
    total.store(out, i);
  }
}

void conv(const ConvWindow& window, const HostTensor& image, const HostTensor& filter, HostTensor& out) {
  const Extents taps(filter.shape().begin(), filter.shape().end() - 1);
  const int64_t outputs = filter.shape().back(), outputs_per_group = outputs / (image.shape().back() / taps.back());
  const Total zero(Reduction::sum, out.dtype());
  for_each_element(out.shape(), [&](int64_t flat, const Extents& at) {
    Total total = zero;
    Extents source = at;
    for_each_element(taps, [&](int64_t tap, const Extents& tap_at) {
      for (size_t i = 0; i < window.strides.size(); ++i)
        source[i + 1] = at[i + 1] * window.strides[i] + tap_at[i] * window.dilations[i];
      source.back() = at.back() / outputs_per_group * taps.back() + tap_at.back();
      total.add_product(image, flatten(source, image.shape()), filter, tap * outputs + at.back());
    });
    total.store(out, flat);
  });
}

}  // namespace

Extents evaluate(std::span<const Dim> shape, std::span<const int64_t> symbols) {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.evaluate(symbols));
  return extents;
}

HostTensor evaluate_node(const Node& node, const Inputs& inputs, const Bindings& bindings) {
  const Extents shape = evaluate(node.shape, bindings.symbols);
  const Extents offsets = evaluate(node.op == Op::sizes ? node.elements() : node.offsets(), bindings.symbols);
  HostTensor out(node.dtype, node.inputs.empty() && node.op != Op::iota ? Extents() : shape);
  switch (node.op) {
    case Op::input:
      return bindings.inputs[node.slot()];
    case Op::weight:
      return bindings.weights[node.slot()];
    case Op::constant:
      return node.data();
    case Op::sizes:
      return HostTensor::from_integers(node.dtype, shape, offsets);
    case Op::reshape:
    case Op::chunk:
      return inputs[0].reshaped(shape);
    case Op::iota:
      for (int64_t i = 0; i < out.size(); ++i) out.set_integer(i, i);
      break;
    case Op::pad:
      for (int64_t i = 0; i < out.size(); ++i) out.set_bits(i, inputs[1].bits(0));
      place(inputs[0], offsets, out);
      break;
    case Op::elementwise:
      elementwise(node.fn(), inputs, out);
      break;
    case Op::view:
      copy_view(node, offsets, inputs[0], out);
      break;
    case Op::concat:
    case Op::assemble:
      concat(node.axis(), inputs, out);
      break;
    case Op::gather:
      gather(inputs, out);
      break;
    case Op::scatter:
      scatter(node.reduction(), inputs, out);
      break;
    case Op::reduce:
      reduce(node, inputs[0], out);
      break;
    case Op::scan:
      scan(node.reduction(), inputs[0], out);
      break;
    case Op::sort:
      sort(inputs[0], out);
      break;
    case Op::matmul:
      matmul(inputs[0], inputs[1], out);
      break;
    case Op::conv:
      conv(std::get<ConvWindow>(node.attributes), inputs[0], inputs[1], out);
      break;
    case Op::extremes:
      extremes(inputs[0], out);
      break;
    case Op::recurrent:
      evaluate_recurrent(node, inputs, out);
      break;
    case Op::linear_attention:
    case Op::linear_state:
      evaluate_linear_recurrence(node, inputs, out);
      break;
    case Op::suppress:
      evaluate_suppress(inputs, out);
      break;
  }
  return out;
}

std::vector<HostTensor> evaluate(const Nodes& roots, const Bindings& bindings) {
  std::unordered_map<const Node*, HostTensor> values;
  const auto values_of = [&](const Nodes& nodes) {
    Inputs found;
    for (const Node* node : nodes) found.push_back(values.at(node));
    return found;
  };
  for (const Node* node : reachable(roots))
    values.emplace(node, evaluate_node(*node, values_of(node->inputs), bindings));
  return values_of(roots);
}

}  // namespace weft::ir
