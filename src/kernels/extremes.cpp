#include "kernels/extremes.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/formula.h"
#include "kernels/scalar_code.h"
#include "kernels/wgsl_files.h"

namespace weft::kernels {
namespace {

using Use = Shader::Use;

constexpr uint32_t kWorkgroupBytes = 32;
constexpr uint32_t kSearchThreads = 256;
constexpr int64_t kQuadsEach = 4;
// A larger tensor has too many pairs for every reader's workgroup to combine them.
constexpr int64_t kMaxSmallTensor = 1 << 18;

// Other kernels count on having all of WebGPU's default amount.
bool has_spare_memory(const Target& target) {
  return target.limits.max_workgroup_memory > Limits().max_workgroup_memory;
}

const Node* source_of(const Node* extremes) {
  const Node* x = extremes->inputs[0];
  while (is_rearrangement(*x)) x = x->inputs[0];
  return x;
}

TensorId add_pairs(const Job& job, const Dim& count) {
  return job.program.add_tensor(nullptr, DType::u32, {count, 2}, {}, job.target.limits);
}

// Leaves the combination of all pairs in `seen`, in every invocation.
void combine_pairs(Body& body, TensorId pairs, uint32_t threads) {
  const Dim count = body.shader().job().program.tensors[pairs].shape[0];
  const std::string read = body.shader().accessor(pairs, Use::read2);
  if (count == 1) return body.line(format("seen = {}(0u);", read));
  body.line(format("for (var i = thread; i < {}; i += {}u) {{ seen = max(seen, {}(i)); }}", body.print(count), threads,
                   read));
  body.line("share_seen(thread);");
}

void write_pair(Body& body, TensorId pairs) {
  body.line(format("if (thread == 0u) {{ {}(group, seen); }}", body.shader().accessor(pairs, Use::write2)));
}

TensorId finish_kernel(Body& body, const Dim& workgroups) {
  Shader& shader = body.shader();
  const TensorId pairs = add_pairs(shader.job(), workgroups);
  write_pair(body, pairs);
  body.define("run(group: u32, thread: u32)");
  shader.include("extremes");
  shader.note_origin(*shader.job().group.root);
  shader.finish("extremes", kSearchThreads, workgroups);
  return pairs;
}

TensorId add_scan_kernel(const Job& job) {
  const Node* x = job.group.root->inputs[0];
  while (!job.program.stored.contains(x) && is_rearrangement(*x)) x = x->inputs[0];
  const auto stored = job.program.stored.find(x);
  const Dim quads = ceil_div(x->size(), 4);
  Shader shader(job);
  Body body(shader);
  for (int64_t i = 0; i < kQuadsEach; ++i) {
    const Expr quad = body.clamped(format("(group * {}u + {}u) * {}u + thread", kQuadsEach, i, kSearchThreads), quads);
    Lanes lanes;
    for (const Expr& at : body.quad(quad, x->size()).positions) {
      lanes.push_back(stored == job.program.stored.end() ? unflatten(at, x->shape)
                                                         : job.program.tensors[stored->second].index_at(at));
    }
    for (const std::string& value : Formula(body).values(x, lanes)) body.line(format("see({});", value));
  }
  body.line("share_seen(thread);");
  return finish_kernel(body, ceil_div(quads, kSearchThreads * kQuadsEach));
}

TensorId add_combining_kernel(const Job& job, TensorId pairs) {
  Shader shader(job);
  Body body(shader);
  combine_pairs(body, pairs, kSearchThreads);
  return finish_kernel(body, 1);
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

Target prepare_extremes(const std::vector<passes::Group>& groups, Program& program, Target target) {
  Nodes roots;
  for (const passes::Group& group : groups) {
    roots.push_back(group.root);
    if (group.root->op == Op::extremes) program.watched.emplace(source_of(group.root), std::nullopt);
  }
  if (program.watched.empty()) return target;
  program.range_scalars = passes::find_range_scalars(reachable(roots));
  if (has_spare_memory(target)) target.limits.max_workgroup_memory -= kWorkgroupBytes;
  return target;
}

void add_extremes(const Job& job) {
  const Node* source = source_of(job.group.root);
  const std::optional<TensorId> watched = job.program.watched.at(source);
  const TensorId pairs = watched ? *watched : add_scan_kernel(job);
  // The size is not guarded: either choice is right for any.
  const bool readers_combine = has_spare_memory(job.target) && source->size().hint() <= kMaxSmallTensor;
  const bool is_done = readers_combine || job.program.tensors[pairs].shape[0] == 1;
  const TensorId result = is_done ? pairs : add_combining_kernel(job, pairs);
  job.program.extremes.emplace(job.group.root, result);
}

std::string ExtremesHooks::scalar(const Node* node) {
  const auto position = static_cast<size_t>(std::ranges::find(scalars_, node) - scalars_.begin());
  if (position == scalars_.size()) scalars_.push_back(node);
  return format("range_scalar{}", position);
}

void ExtremesHooks::note_stored(Body& body, const Values& values, const Values& conditions) {
  const Job& job = shader_.job();
  const bool stores_once = job.group.kind != passes::Group::Kind::primitive;
  if (!stores_once || !has_spare_memory(job.target) || !job.program.watched.contains(job.group.root)) return;
  has_watched_ = true;
  for (size_t lane = 0; lane < values.size(); ++lane) {
    const std::string see = format("see({});", values[lane]);
    body.line(conditions.empty() || conditions[lane] == "true" ? see
                                                               : format("if ({}) {{ {} }}", conditions[lane], see));
  }
}

void ExtremesHooks::define(uint32_t threads, const Dim& workgroups) {
  const bool has_library = shader_.job().group.root->op == Op::extremes;
  if (!has_library && (has_watched_ || !scalars_.empty())) shader_.add_code(std::string(wgsl_file("extremes")));
  define_before_run(threads);
  define_after_run(workgroups);
}

void ExtremesHooks::define_before_run(uint32_t threads) {
  const Program& program = shader_.job().program;
  Body body(shader_);
  Formula formula(body, Formula::RangeScalars::compute);
  Nodes visited, needed;
  for (const Node* node : scalars_) collect_extremes(node, program, visited, needed);
  for (const Node* extremes : needed) {
    combine_pairs(body, program.extremes.at(extremes), threads);
    const std::string pair = body.var("take_seen()");
    for (const Node* node : visited) {
      if (node->op != Op::view || node->inputs[0] != extremes) continue;
      formula.provide(node, {format("{}[{}]", pair, body.print(node->offsets[0]))});
    }
  }
  for (const Node* node : scalars_) {
    shader_.add_code(format("var<private> {}: {};\n", scalar(node), register_type(node->dtype)));
    body.line(format("{} = {};", scalar(node), formula.values(node, {Index(node->rank())})[0]));
  }
  body.define("before_run(thread: u32)");
}

void ExtremesHooks::define_after_run(const Dim& workgroups) {
  const Job& job = shader_.job();
  Body body(shader_);
  if (has_watched_ && shader_.binding_count() < job.target.limits.max_storage_buffers) {
    const TensorId pairs = add_pairs(job, workgroups);
    body.line("share_seen(thread);");
    write_pair(body, pairs);
    job.program.watched[job.group.root] = pairs;
  }
  body.define("after_run(group: u32, thread: u32)");
}

}  // namespace weft::kernels
