#include "passes/rewrite/join_slices.h"

#include <algorithm>

namespace weft::passes {
namespace {

// ChunkPlaces that follow each other by `step` along one axis of their source, in runs of `count`.
struct Run {
  int axis;
  int64_t step;
  size_t count;
};

bool follows(const Node& first, const Node& part, const Run& run, size_t place) {
  std::vector<Dim> offsets = first.view().offsets;
  offsets[run.axis] = offsets[run.axis] + run.step * static_cast<int64_t>(place);
  return offsets == part.view().offsets;
}

std::optional<Run> find_run(const Nodes& parts) {
  const auto [before, after] = std::ranges::mismatch(parts[0]->offsets(), parts[1]->offsets());
  if (before == parts[0]->offsets().end() || !(*after - *before).is_constant()) return std::nullopt;
  Run run{static_cast<int>(before - parts[0]->offsets().begin()), (*after - *before).constant(), 1};
  while (run.count < parts.size() && follows(*parts[0], *parts[run.count], run, run.count)) ++run.count;
  if (run.count == 1 || parts.size() % run.count != 0) return std::nullopt;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!follows(*parts[i - i % run.count], *parts[i], run, i % run.count)) return std::nullopt;
  }
  return run;
}

}  // namespace

Value join_slices(const Nodes& parts, int axis) {
  const Node& first = *parts[0];
  const auto is_alike = [&](const Node* part) {
    return part->op == Op::view && part->inputs == first.inputs && part->shape == first.shape &&
           part->view().axes == first.view().axes && part->view().steps == first.view().steps;
  };
  if (!std::ranges::all_of(parts, is_alike)) return {};
  View map = first.view();
  Shape shape = first.shape;
  for (Nodes heads = parts; heads.size() > 1;) {
    const std::optional<Run> run = find_run(heads);
    if (!run) return {};
    shape.insert(shape.begin() + axis, static_cast<int64_t>(run->count));
    map.axes.insert(map.axes.begin() + axis, run->axis);
    map.steps.insert(map.steps.begin() + axis, run->step);
    for (size_t i = 0; i < heads.size(); i += run->count) heads[i / run->count] = heads[i];
    heads.resize(heads.size() / run->count);
  }
  Shape joined = parts[0]->shape;
  joined[axis] = joined[axis] * std::ssize(parts);
  return reshape(view(first.inputs[0], shape, map), joined);
}

}  // namespace weft::passes
