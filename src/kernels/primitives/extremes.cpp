#include "kernels/primitives/extremes.h"

#include "kernels/emit/formula.h"
#include "passes/fuse/merge_groups.h"

namespace weft::kernels {
namespace {

constexpr int64_t kSearchThreads = 256, kSearchQuadsEach = 4;
// A larger tensor has too many pairs for every reader's workgroup to combine them.
constexpr int64_t kMaxSmallTensor = 1 << 18;

Value seen() { return kir::named("seen", kir::kU32.vector(2)); }

void share_seen(Body& body) { body.run(call("share_seen", kir::kVoid, {kThread})); }

// Leaves the combination of all pairs in `seen`, in every invocation.
void combine_pairs(Body& body, TensorId pairs, int64_t threads) {
  const Dim count = body.job().program.tensors[pairs].shape[0];
  const auto read = [&](const Expr& i) { return body.shader().access(pairs, Access::read2, {body.index(i)}); };
  if (count == 1) return body.assign(seen(), read(0));
  body.loop(kThread, count, threads,
            [&](const Expr& i) { body.assign(seen(), call("max", seen().type(), {seen(), read(i)})); });
  share_seen(body);
}

TensorId write_pair(Body& body, const Dim& workgroups) {
  const TensorId pairs = body.job().program.add_tensor(nullptr, DType::u32, {workgroups, 2});
  body.when(equal(kThread, 0), [&] { body.run(body.shader().access(pairs, Access::write2, {kGroup, seen()})); });
  return pairs;
}

TensorId finish_search(Body& body, const Dim& workgroups) {
  const TensorId pairs = write_pair(body, workgroups);
  body.finish();
  body.shader().note_origin(*body.job().group.root);
  body.shader().finish(kSearchThreads, workgroups);
  return pairs;
}

TensorId emit_search(const Job& job) {
  const Node* x = job.group.root->inputs[0];
  while (!job.program.stored.contains(x) && is_rearrangement(*x)) x = x->inputs[0];
  const bool is_stored = job.program.stored.contains(x);
  const Dim quads = ceil_div(x->size(), 4);

  Shader shader(job, "extremes");
  Body body(shader);
  for (int64_t i = 0; i < kSearchQuadsEach; ++i) {
    const Expr quad = body.clamped((kGroup * kSearchQuadsEach + i) * kSearchThreads + kThread, quads);
    Lanes lanes;
    for (const Expr& at : body.quad(quad, x->size()).positions)
      lanes.push_back(is_stored ? job.program.storage_of(x).index_at(at) : unflatten(at, x->shape));
    for (const Value& value : Formula(body).values(x, lanes)) body.run(call("see", kir::kVoid, {value}));
  }
  share_seen(body);
  return finish_search(body, ceil_div(quads, kSearchThreads * kSearchQuadsEach));
}

// Adds whatever kernels are still needed: none, if the tensor is small and its own kernel wrote its pairs.
void emit_extremes(const Job& job, const Schedule& schedule) {
  const Node* source = passes::source_of_extremes(job.group.root);
  auto& known = job.program.extremes;
  TensorId pairs = known.contains(source) ? known.at(source) : emit_search(job);
  // The size is not guarded: either choice is right for any.
  const bool readers_combine = source->size().hint() <= kMaxSmallTensor;
  if (!readers_combine && job.program.tensors[pairs].shape[0] != 1) {
    Shader shader(job, schedule);
    Body body(shader);
    combine_pairs(body, pairs, kSearchThreads);
    pairs = finish_search(body, 1);
  }
  known[job.group.root] = pairs;
}

// The nodes that a range scalar is read from.
void collect_extremes(const Node* node, const Program& program, Nodes& visited, Nodes& found) {
  if (std::ranges::count(visited, node) != 0) return;
  visited.push_back(node);
  if (node->op == Op::extremes) return found.push_back(node);
  for (const Node* input : node->inputs) {
    if (!program.stored.contains(input)) collect_extremes(input, program, visited, found);
  }
}

}  // namespace

extern const Tier extremes_tier = {
    "extremes", [](const Job& job) { return one_if(job.group.root->op == Op::extremes); }, emit_extremes};

TensorId write_extremes(Body& body, const Dim& workgroups) {
  share_seen(body);
  return write_pair(body, workgroups);
}

void define_before_run(Shader& shader, const Nodes& scalars) {
  const Program& program = shader.job().program;
  Body body(shader, "before_run", {kThread});
  Formula formula(body, Formula::RangeScalars::compute);
  Nodes visited, needed;
  for (const Node* node : scalars) collect_extremes(node, program, visited, needed);
  for (const Node* extremes : needed) {
    combine_pairs(body, program.extremes.at(extremes), shader.module().threads);
    const Value pair = body.var(call("take_seen", kir::kF32.vector(2)));
    for (const Node* node : visited) {
      if (node->op == Op::view && node->inputs[0] == extremes)
        formula.provide(node, {pair[body.index(node->offsets()[0])]});
    }
  }
  for (const Node* node : scalars)
    body.assign(shader.range_scalar(node), formula.values(node, {Index(node->rank())})[0]);
  body.finish();
}

}  // namespace weft::kernels
