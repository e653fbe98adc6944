// Operators that read an image at points or in boxes that another tensor gives.
#include <cfloat>
#include <cmath>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/vision/interpolation.h"
#include "ops/vision/window.h"

namespace weft::ops {
namespace {

Value real_positions(Graph& graph, DType type, const Dim& count, int axis, int rank) {
  return cast(positions(graph, count, axis, rank), type);
}

// Folds a point back into [low, low + width], as between two mirrors.
Value mirrored(Value point, double low, Value width) {
  const Value period = max(width * 2, FLT_MIN), distance = abs(point - low);
  const Value rest = distance - floor(distance / period) * period;
  return select(width > 0, min(rest, period - rest), 0) + low;
}

struct GridRules {
  std::string mode, padding;
  bool align_corners;
};

// The taps along an axis of `extent` for grid values, which span it from -1 to 1.
Taps grid_taps(Value grid, const Dim& extent, const GridRules& rules) {
  const Value size = real_size(grid.graph(), grid.dtype(), extent);
  const double low = rules.align_corners ? 0 : -0.5;
  const Value width = rules.align_corners ? size - 1 : size;
  const Value point = (grid + 1) * width * 0.5 + low;
  const bool reflects = rules.padding == "reflection";
  Taps taps;
  if (rules.mode == "nearest") {
    taps = Taps::at(cast(clamp(round(reflects ? mirrored(point, low, width) : point), -1, size), DType::i32));
  } else {
    taps = Taps::around(point, rules.mode.ends_with("cubic") ? Filter::cubic(-0.75) : Filter::linear());
    if (reflects) taps.positions = cast(round(mirrored(cast(taps.positions, grid.dtype()), low, width)), DType::i32);
  }
  return rules.padding == "zeros" ? taps.within(extent, grid.dtype()) : taps;
}

Value grid_sample(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3);
  Value grid = as_float(input_of_rank(n, 1, x.rank()));
  if (x.dtype() == DType::f64) grid = cast(grid, DType::f64);
  const int rank = x.rank() - 2;
  check_shape("the grid", grid, joined({{x.dim(0)}, sub_shape(grid.shape(), 1, 1 + rank), {rank}}));
  const GridRules rules = {choice_attr(n, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}),
                           choice_attr(n, "padding_mode", {"zeros", "border", "reflection"}),
                           n.flag_attr("align_corners")};
  std::vector<Taps> taps = {Taps::at(positions(n.graph(), x.dim(0), 0, x.rank())),
                            Taps::at(positions(n.graph(), x.dim(1), 1, x.rank()))};
  for (int i = 0; i < rank; ++i) {
    taps.push_back(grid_taps(unsqueeze(pick(grid, -1, rank - 1 - i), 1), x.dim(2 + i), rules));
  }
  return rounded_to(blend(x, taps), x.dtype());
}

Value affine_grid(Node& n) {
  const Value theta = as_float(n.input(0));
  const Shape size = shape_input(n, 1);
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank != 2 && rank != 3) invalid("size has {} entries; it must have 4 or 5", size.size());
  check_shape("theta", theta, {size[0], rank, rank + 1});
  const bool align_corners = n.flag_attr("align_corners");
  const auto column = [&](int index) {
    return reshape(pick(theta, 2, index), joined({{size[0]}, Shape(rank, 1), {rank}}));
  };
  Value grid = column(rank);
  for (int i = 0; i < rank; ++i) {
    const Value twice = real_positions(n.graph(), theta.dtype(), size[2 + i], 1 + i, rank + 2) * 2;
    const Value extent = real_size(n.graph(), theta.dtype(), size[2 + i]);
    grid = grid + column(rank - 1 - i) * ((align_corners ? twice / max(extent - 1, 1) : (twice + 1) / extent) - 1);
  }
  return cast(grid, n.input(0).dtype());
}

// Samples the input at every shifted kernel position, and multiplies the samples by the weights.
Value deform_conv(Node& n) {
  Graph& graph = n.graph();
  const Value x = input_of_rank_at_least(n, 0, 3), w = input_of_rank(n, 1, x.rank());
  const int rank = x.rank() - 2;
  const Dim groups = positive_attr(n, "group", 1), offset_groups = positive_attr(n, "offset_group", 1);
  const Dim &batch = x.dim(0), &channels = x.dim(1);
  const Shape kernel = kernel_of(n, w);
  const Dim taps_per_window = product(kernel);
  check_shape("the weight", w, joined({{w.dim(0) / groups * groups, channels / groups}, kernel}));
  const Window window = read_window(n, kernel);
  Shape extents;
  for (int i = 0; i < rank; ++i) extents.push_back(window[i].count(x.dim(2 + i)));
  check_shape("offset", n.input(2), joined({{batch, offset_groups * taps_per_window * rank}, extents}));

  // The samples are [batch, offset group, channel in it, kernel position, output position...].
  const int sample_rank = 4 + rank;
  const Shape leading = {batch, offset_groups, 1, taps_per_window};
  const DType real = as_float(x).dtype();
  const Value offsets = reshape(cast(n.input(2), real), joined({leading, {rank}, extents}));
  const std::vector<Value> in_kernel = unravel(positions(graph, taps_per_window, 3, sample_rank), kernel);
  const Value channel = reshape(iota(graph, channels), {offset_groups, channels / offset_groups});
  std::vector<Taps> taps = {Taps::at(positions(graph, batch, 0, sample_rank)),
                            Taps::at(placed(channel, 1, sample_rank))};
  for (int i = 0; i < rank; ++i) {
    const Value base = positions(graph, extents[i], 4 + i, sample_rank) * window[i].stride +
                       in_kernel[i] * window[i].dilation - as_index(graph, window[i].before);
    const Value point = cast(base, real) + pick(offsets, 4, i);
    taps.push_back(Taps::around(point, Filter::linear()).within(x.dim(2 + i), real));
  }
  Value samples = blend(x, taps);
  if (n.has_input(4)) samples = samples * reshape(cast(n.input(4), real), joined({leading, extents}));

  const Dim depth = w.dim(1) * taps_per_window;
  const Value columns = reshape(cast(samples, w.dtype()), {batch, groups, depth, product(extents)});
  const Value products = matmul(reshape(w, {1, groups, w.dim(0) / groups, depth}), columns);
  const Value y = reshape(products, joined({{batch, w.dim(0)}, extents}));
  if (!n.has_input(3)) return y;
  check_shape("the bias", n.input(3), {w.dim(0)});
  return y + placed(n.input(3), 1, y.rank());
}

// Both pools of regions work in [region, channel, bin row, bin column, row in bin, column in bin].
constexpr int kRegionRank = 6;

Value region_column(Value regions, int index) { return placed(pick(regions, 1, index), 0, kRegionRank); }

// The most that any region needs of `counts`, and at least 1.
Dim most_needed(Node& n, Value counts) {
  if (counts.size() == 0) return 1;
  const Dim most = n.dim_of(cast(clamp(reduce_max(flattened(counts), {0}), 1, 1 << 30), DType::i32));
  if (is_less(most, 1)) invalid("a region is not finite; give every corner as a finite number");
  return most;
}

Value reduce_bins(Value samples, Reduction how) { return squeeze(squeeze(reduce(samples, {4, 5}, how), 5), 4); }

Value roi_align(Node& n) {
  Graph& graph = n.graph();
  const Value x = input_of_rank(n, 0, 4), image = input_of_rank(n, 2, 1);
  check_shape("rois", n.input(1), {image.dim(0), 4});
  n.check_range(image, 0, x.dim(0) - 1, "batch index");
  const bool average = choice_attr(n, "mode", {"avg", "max"}) == "avg";
  const bool half_pixel = n.opset() >= 16 && choice_attr(n, "coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio = n.int_attr("sampling_ratio", 0);
  const int64_t bins[] = {positive_attr(n, "output_height", 1), positive_attr(n, "output_width", 1)};
  const DType real = as_float(x).dtype();
  const Value corners = cast(n.input(1), real) * n.float_attr("spatial_scale", 1) - (half_pixel ? 0.5 : 0);

  std::vector<Taps> taps = {Taps::at(placed(cast(image, DType::i32), 0, kRegionRank)),
                            Taps::at(positions(graph, x.dim(1), 1, kRegionRank))};
  Value used = scalar(graph, DType::boolean, 1), total = scalar(graph, real, 1);
  for (int i = 0; i < 2; ++i) {
    const Value start = region_column(corners, 1 - i), length = region_column(corners, 3 - i) - start;
    const Value bin = precise_div(half_pixel ? length : max(length, 1), bins[i]);
    const Value count = ratio > 0 ? real_size(graph, real, ratio) : ceil(bin);
    const Value sample = real_positions(graph, real, ratio > 0 ? ratio : most_needed(n, count), 4 + i, kRegionRank);
    const Value point =
        start + real_positions(graph, real, bins[i], 2 + i, kRegionRank) * bin + (sample + 0.5) * bin / max(count, 1);
    const Value extent = real_size(graph, real, x.dim(2 + i));
    Taps& around = taps.emplace_back(Taps::around(clamp(point, 0, extent - 1), Filter::linear()));
    around.weights = select((point >= -1) & (point <= extent), around.weights, 0);
    used = used & (sample < count);
    total = total * max(count, 0);
  }
  const Value samples = blend(x, taps, average ? Fn::add : Fn::max);
  const Value pooled = average
                           ? reduce_bins(select(used, samples / total, 0), Reduction::sum)
                           : reduce_bins(select(used, samples, select(total > 0, -INFINITY, total)), Reduction::max);
  return cast(pooled, x.dtype());
}

Value max_roi_pool(Node& n) {
  Graph& graph = n.graph();
  const Value x = input_of_rank(n, 0, 4), regions = as_float(input_of_rank(n, 1, 2));
  check_shape("rois", regions, {regions.dim(0), 5});
  const std::vector<int64_t> bins = n.ints_attr("pooled_shape");
  check_count("pooled_shape", bins.size(), 2);
  const Value scaled = regions * n.float_attr("spatial_scale", 1);
  const Value corners = cast(scaled + select(scaled < 0, -0.5, scalar(graph, scaled.dtype(), 0.5)), DType::i32);

  std::vector<Value> where = {cast(region_column(regions, 0), DType::i32), positions(graph, x.dim(1), 1, kRegionRank)};
  n.check_range(where[0], 0, x.dim(0) - 1, "batch index");
  Value used = scalar(graph, DType::boolean, 1), filled = used;
  for (int i = 0; i < 2; ++i) {
    if (bins[i] < 1) invalid("pooled_shape holds {}; its sizes must be positive", bins[i]);
    const Value start = region_column(corners, 2 - i), length = max(region_column(corners, 4 - i) - start + 1, 1);
    const Value bin = positions(graph, bins[i], 2 + i, kRegionRank), extent = as_index(graph, x.dim(2 + i));
    const Value first = clamp(start + bin * length / bins[i], 0, extent);
    const Value end = clamp(start + ((bin + 1) * length + (bins[i] - 1)) / bins[i], 0, extent);
    where.push_back(first + positions(graph, most_needed(n, end - first), 4 + i, kRegionRank));
    used = used & (where.back() < end);
    filled = filled & (first < end);
  }
  const Value samples = select(used, as_float(gather(x, where)), -INFINITY);
  return cast(reduce_bins(select(filled, samples, 0), Reduction::max), x.dtype());
}

constexpr Operator kOperators[] = {
    {"AffineGrid", 20, affine_grid}, {"DeformConv", 19, deform_conv},
    {"GridSample", 16, grid_sample}, {"GridSample", 1, grid_sample, kMicrosoft},
    {"MaxRoiPool", 1, max_roi_pool}, {"RoiAlign", 10, roi_align},
};

}  // namespace

Family sampling_operators() { return kOperators; }

}  // namespace weft::ops
