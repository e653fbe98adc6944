#include "kernels/shader.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "kernels/bindings.h"
#include "kernels/bypasses.h"
#include "kernels/sharing.h"
#include "kernels/wgsl_files.h"
#include "kernels/wgsl_text.h"

namespace weft::kernels {
namespace {

constexpr const char* kSubgroupMatrixDirectives = R"(enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
)";

}  // namespace

std::string declare_uniforms(size_t count) {
  return format("var<uniform> sizes: array<vec4u, {}>", divide_up(count + kReservedUniforms, 4));
}

std::string uniform_at(size_t position) {
  return format("sizes[{}].{}", (position + kReservedUniforms) / 4, "xyzw"[(position + kReservedUniforms) % 4]);
}

void Shader::include(const Tiling& tiling) {
  for (const char* file : tiling.helpers) include(file);
  include(tiling.kernel);
  for (const auto& [name, value] : tiling.constants) define(name, value);
  uses_subgroup_matrices_ = tiling.uses_subgroup_matrices;
  expect(!uses_subgroup_matrices_ || job_.target.dialect == Dialect::tint,
         "subgroup matrices only under Tint, whose spelling the kernels use");
}

void Shader::define(const std::string& name, int64_t value) { constants_[name] = value; }

void Shader::define_size(const std::string& name, const Dim& size) {
  code_ += format("fn {}() -> u32 {{ return {}; }}\n", name, this->size(size));
}

std::string Shader::size(const Dim& size) {
  if (size.is_constant()) return format("{}u", static_cast<uint32_t>(size.constant()));
  const auto position = static_cast<size_t>(std::find(uniforms_.begin(), uniforms_.end(), size) - uniforms_.begin());
  if (position == uniforms_.size()) uniforms_.push_back(size);
  return uniform_at(position);
}

std::string Shader::accessor(TensorId tensor, Use use) {
  auto bound = std::find_if(bound_.begin(), bound_.end(), [&](const Bound& other) { return other.tensor == tensor; });
  if (bound == bound_.end()) bound = bound_.insert(bound, {tensor, {}});
  bound->uses.insert(use);
  return accessor_name(static_cast<size_t>(bound - bound_.begin()), use);
}

uint32_t Shader::binding_count() const {
  uint32_t count = 0;
  for (const Bound& bound : bound_) count += job_.program.tensors[bound.tensor].segments;
  return count;
}

std::string Shader::entry_point(uint32_t threads) const {
  return format(R"(
@compute @workgroup_size({})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) count: vec3u, @builtin(local_invocation_index) thread: u32{}) {{
  let group = sizes[0].x + id.y * count.x + id.x;
  if (group < sizes[0].y) {{ before_run(thread); run(group, thread{}); after_run(group, thread); }}
}}
)",
                threads, uses_subgroup_matrices_ ? ", @builtin(subgroup_id) subgroup: u32" : "",
                uses_subgroup_matrices_ ? ", subgroup" : "");
}

void Shader::finish(std::string kind, uint32_t threads, Dim workgroups, Dim flops, std::optional<Dim> chains) {
  extremes_.define(threads, workgroups);
  const Target& target = job_.target;
  Kernel kernel{std::move(kind),
                {},
                {},
                uniforms_,
                std::move(workgroups),
                std::move(flops),
                job_.group.root,
                {origins_.begin(), origins_.end()},
                std::move(chains)};
  std::string text = declare_tensors(bound_, job_, kernel.bindings);
  if (kernel.bindings.size() > target.limits.max_storage_buffers) {
    unsupported("computing {} takes {} bindings of at most {}, and the device has {}; use smaller inputs",
                describe(kernel.root->dtype, kernel.root->shape), kernel.bindings.size(),
                format_bytes(segment_bytes(target.limits)), target.limits.max_storage_buffers);
  }
  text += format("@group(0) @binding({}) {};\n\n", kernel.bindings.size(), declare_uniforms(uniforms_.size()));
  for (const auto& [name, value] : constants_) text += format("const {} = {}u;\n", name, value);
  text += format("{}{}{}", kHooksStart, code_, kHooksEnd);
  for (const std::string_view file : files_) text += unroll(wgsl_file(file), constants_);
  text += entry_point(threads);
  kernel.wgsl = (uses_subgroup_matrices_ ? kSubgroupMatrixDirectives : "") + with_library(std::move(text));
  if (target.needs_bypasses) kernel.wgsl = with_bypasses(kernel.wgsl);
  job_.program.kernels.push_back(std::move(kernel));
}

}  // namespace weft::kernels
