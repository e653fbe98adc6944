// Fourier transforms and their windows. A signal's last axis holds the real part, then the imaginary part if any.
#include <cmath>
#include <numbers>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// Longer transforms are split, so that their matrices stay small.
constexpr int64_t kLongestDirectTransform = 1024;

// cos(2 pi * (a * b / period + quarters / 4)). The angle is reduced in integers, so zeros and symmetries are exact.
Value cosine_of_turns(Value a, Value b, const Dim& period, Operand quarters, DType type) {
  Graph& graph = a.graph();
  const DType wide = is_less(period, 1 << 15) ? DType::i32 : DType::i64;
  const Value phase = cast(cast(a, wide) * cast(b, wide) % size_scalar(graph, wide, period), DType::i32);
  const Value quarter = as_index(graph, period);
  const Value angle = abs(phase * 4 + quarter * quarters) % (quarter * 4);
  const Value to_right_angle = quarter - min(angle, quarter * 4 - angle);
  return sin(cast(to_right_angle, type) * (std::numbers::pi / 2) / real_size(graph, type, period));
}

// Entry [a, part in, b, part out] multiplies by exp(sign * 2 pi i * a * b / period).
Value rotations(Graph& graph, DType type, const Shape& shape, const Dim& period, int sign) {
  const std::vector<Value> at = all_positions(graph, shape);
  return cosine_of_turns(at[0], at[2], period, (at[1] - at[3]) * sign, type);
}

// The first `bins` results, with `parts` parts each, as one matrix product. Samples beyond the signal are zero.
Value direct_transform(Value x, const Dim& period, int sign, const Dim& bins, const Dim& parts) {
  const Shape batch = sub_shape(x.shape(), 0, x.rank() - 2);
  const Dim depth = x.dim(-2) * x.dim(-1);
  const Value matrix = rotations(x.graph(), x.dtype(), {x.dim(-2), x.dim(-1), bins, parts}, period, sign);
  const Value y = matmul(reshape(x, {product(batch), depth}), reshape(matrix, {depth, bins * parts}));
  return reshape(y, joined({batch, {bins, parts}}));
}

// The divisor nearest the square root, for a period that is worth splitting; otherwise 1.
int64_t split_factor(const Dim& period) {
  if (is_at_most(period, kLongestDirectTransform)) return 1;
  const int64_t length = fixed(period);
  auto factor = static_cast<int64_t>(std::sqrt(length));
  while (length % factor != 0) --factor;
  return factor;
}

// Transforms the last axis but one. A long transform is Cooley and Tukey's: columns, a rotation, then rows.
Value transform(Value x, const Dim& period, int sign, const Dim& bins, const Dim& parts) {
  const int axis = x.rank() - 2;
  x = slice(x, axis, 0, smaller(x.dim(axis), period));
  const int64_t rows = split_factor(period);
  if (rows == 1) return direct_transform(x, period, sign, bins, parts);
  const Dim columns = period / rows;
  const Value table = split_axis(pad_axis(x, axis, 0, period - x.dim(axis), 0), axis, {rows, columns});
  const Value by_column = transform(move_axis(table, axis, axis + 1), rows, sign, rows, 2);
  const Value turn = move_axis(rotations(x.graph(), x.dtype(), {columns, 2, rows, 2}, period, sign), 1, 0);
  const Value turned = slice(by_column, -1, 0, 1) * pick(turn, 0, 0) + slice(by_column, -1, 1, 1) * pick(turn, 0, 1);
  const Value by_row = transform(move_axis(turned, axis, axis + 1), columns, sign, columns, parts);
  return slice(merge_axes(move_axis(by_row, axis, axis + 1), axis, 2), axis, 0, bins);
}

Value spectrum(Value x, const Dim& period, bool onesided) {
  return transform(x, period, -1, onesided ? period / 2 + 1 : period, 2);
}

Value signal_input(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 2);
  const int64_t parts = fixed(x.dim(-1));
  if (parts != 1 && parts != 2) invalid("the last axis has size {}; use 1 for real and 2 for complex signals", parts);
  return as_float(x);
}

Dim checked_length(std::string_view what, const Dim& length) {
  if (is_less(length, 1) || is_less(1 << 28, length)) invalid("{} is {}; use 1 to 2^28", what, length.hint());
  return length;
}

// The real signal whose spectrum begins with `half`. Each bin also stands for its mirror image, if it has one.
Value inverse_of_half(Value half, const Dim& period) {
  const Dim bins = smaller(half.dim(-2), period / 2 + 1);
  const Value bin = positions(half.graph(), bins, 0, 2);
  const Value has_mirror = (bin > 0) & (bin * 2 < as_index(half.graph(), period));
  return transform(slice(half, -2, 0, bins) * (cast(has_mirror, half.dtype()) + 1), period, 1, period, 1);
}

Value dft(Node& n) {
  Value x = signal_input(n);
  const bool inverse = n.flag_attr("inverse"), onesided = n.flag_attr("onesided");
  const int axis = x.axis(n.opset() < 20 ? n.int_attr("axis", 1) : n.has_input(2) ? n.int_of(n.input(2)) : -2);
  if (axis == x.rank() - 1) invalid("the last axis holds the parts of each number; transform another");
  const Dim natural = inverse && onesided ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  const Dim period = checked_length("dft_length", n.has_input(1) ? n.dim_of(scalar_input(n, 1)) : natural);
  x = move_axis(x, axis, -2);
  x = !inverse   ? spectrum(x, period, onesided)
      : onesided ? inverse_of_half(x, period)
                 : transform(x, period, 1, period, 2);
  if (inverse) x = x / real_size(n.graph(), x.dtype(), period);
  return cast(move_axis(x, -2, axis), n.input(0).dtype());
}

Value stft(Node& n) {
  const Value x = n.input(0).rank() == 2 ? unsqueeze(as_float(n.input(0)), 2) : signal_input(n);
  if (x.rank() != 3) invalid("the signal has rank {}; it must be [batch, length, 1 or 2]", x.rank());
  const int64_t step = fixed(checked_length("frame_step", n.dim_of(scalar_input(n, 1))));
  const Dim frame = checked_length("frame_length", n.has_input(3)   ? n.dim_of(scalar_input(n, 3))
                                                   : n.has_input(2) ? n.input(2).size()
                                                                    : x.dim(1));
  if (is_less(x.dim(1), frame)) invalid("the signal is shorter than one frame of {}; pad it", frame.hint());
  Value frames = transpose(windows(x, 1, (x.dim(1) - frame) / step + 1, step, frame));
  if (n.has_input(2)) {
    check_shape("the window", n.input(2), {frame});
    frames = frames * unsqueeze(cast(n.input(2), x.dtype()), 1);
  }
  return cast(spectrum(frames, frame, n.flag_attr("onesided", true)), n.input(0).dtype());
}

// The sum over k of terms[k] * cos(2 pi k i / period).
Value cosine_window(Node& n, std::initializer_list<double> terms) {
  Graph& graph = n.graph();
  const Dim size = n.dim_of(scalar_input(n, 0));
  if (is_less(size, 0)) invalid("size is {}; it cannot be negative", size.hint());
  const Dim period = larger(n.flag_attr("periodic", true) ? size : size - 1, 1);
  const DType type = n.type_attr("output_datatype", DType::f32);
  Value window = as_float(zeros(graph, type, {size}));
  int64_t k = 0;
  for (const double term : terms) {
    window = window + cosine_of_turns(iota(graph, size), as_index(graph, k++), period, 0, window.dtype()) * term;
  }
  return cast(window, type);
}

Value hann_window(Node& n) { return cosine_window(n, {0.5, -0.5}); }

Value hamming_window(Node& n) {
  if (n.opset() < 29) return cosine_window(n, {25.0 / 46, -21.0 / 46});
  return cosine_window(n, {n.float_attr("alpha", 0.54F), -n.float_attr("beta", 0.46F)});
}

Value blackman_window(Node& n) { return cosine_window(n, {0.42, -0.5, 0.08}); }

Value mel_weight_matrix(Node& n) {
  Graph& graph = n.graph();
  const Dim bands = checked_length("num_mel_bins", n.dim_of(scalar_input(n, 0)));
  const Dim length = checked_length("dft_length", n.dim_of(scalar_input(n, 1)));
  const auto number = [&](size_t index) { return cast(scalar_input(n, index), DType::f64); };
  const auto real = [&](Value x) { return cast(x, DType::f64); };
  // The mel scale, less a constant factor that cancels.
  const Value low = log(number(3) / 700 + 1), high = log(number(4) / 700 + 1);
  const Value mels = low + real(iota(graph, bands + 2)) * (high - low) / real(as_index(graph, bands + 2));
  const Value edges = floor(precise_div((exp(mels) - 1) * 700 * (number(1) + 1), number(2)));
  const Value left = slice(edges, 0, 0, bands), peak = slice(edges, 0, 1, bands), right = slice(edges, 0, 2, bands);
  const Value bin = real(positions(graph, length / 2 + 1, 0, 2));
  const Value slope = select(bin < peak, (bin - left) / max(peak - left, 1), (right - bin) / max(right - peak, 1));
  return cast(select(equal(bin, peak), 1, max(slope, 0)), n.type_attr("output_datatype", DType::f32));
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow", 17, blackman_window},    {"DFT", 17, dft},
    {"HammingWindow", 17, hamming_window},      {"HannWindow", 17, hann_window},
    {"MelWeightMatrix", 17, mel_weight_matrix}, {"STFT", 17, stft},
};

}  // namespace

Family signals_operators() { return kOperators; }

}  // namespace weft::ops
