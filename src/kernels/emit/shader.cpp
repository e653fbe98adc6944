#include "kernels/emit/shader.h"

#include "kernels/primitives/extremes.h"

namespace weft::kernels {

Shader::Shader(const Job& job, const Schedule& schedule) : Shader(job, schedule.tier->name) {
  for (const auto& [name, value] : schedule.parameters) define(name, value);
}

void Shader::define_size(std::string name, const Dim& size) {
  Body(*this, std::move(name), {}).finish(module_.size(size));
}

Value Shader::workgroup_array(std::string name, kir::Type element, int64_t length) {
  Value array = kir::named(std::move(name), element.array(length));
  if (std::ranges::count(module_.workgroup_variables, array) == 0) module_.workgroup_variables.push_back(array);
  return array;
}

Value Shader::access(TensorId tensor, Access how, Values operands) {
  const auto buffer = static_cast<size_t>(std::ranges::find(bound_, tensor) - bound_.begin());
  if (buffer == bound_.size()) {
    bound_.push_back(tensor);
    const Storage& storage = job_.program.tensors[tensor];
    const bool is_segmented = job_.program.tensors[storage.within ? storage.within->tensor : tensor].segments > 1;
    module_.buffers.push_back({storage.segments, is_segmented ? segment_bytes(job_.target().limits) / 4 : 0,
                               storage.within && storage.segments > 1});
  }
  module_.buffers[buffer].accesses.insert(how);
  return kir::access(buffer, how, std::move(operands));
}

Value Shader::range_scalar(const Node* node) {
  const auto position = static_cast<size_t>(std::ranges::find(range_scalars_, node) - range_scalars_.begin());
  if (position == range_scalars_.size()) {
    range_scalars_.push_back(node);
    module_.private_variables.push_back(
        kir::named(format("range_scalar{}", position), kir::register_type(node->dtype)));
  }
  return module_.private_variables[position];
}

// The small constants go end to end in one more buffer.
void Shader::pool_constants() {
  constexpr size_t kAlignment = 32;
  std::vector<std::byte> bytes;
  kir::Buffer pool;
  for (size_t i = 0; i < bound_.size(); ++i) {
    const Node* node = job_.program.tensors[bound_[i]].node;
    if (node == nullptr || !passes::can_be_pooled(*node, job_.target().limits)) continue;
    module_.buffers[i].pool_offset = bytes.size() / 4;
    pool.accesses.insert(module_.buffers[i].accesses.begin(), module_.buffers[i].accesses.end());
    bytes.insert(bytes.end(), node->data().words().begin(), node->data().words().end());
    bytes.resize(round_up(bytes.size(), kAlignment));
  }
  if (bytes.empty()) return;
  const HostTensor words(DType::u32, {std::ssize(bytes) / 4});
  std::ranges::copy(bytes, words.bytes().begin());
  bound_.push_back(job_.program.tensor_of(constant(*job_.group.root->graph, words).node()));
  module_.buffers.push_back(std::move(pool));
}

std::vector<Binding> Shader::bind() {
  const Limits& limits = job_.target().limits;
  uint32_t count = 0;
  for (const kir::Buffer& buffer : module_.buffers) count += buffer.segments;
  if (count > limits.max_storage_buffers) pool_constants();

  std::vector<Binding> bindings;
  for (size_t i = 0; i < bound_.size(); ++i) {
    const kir::Buffer& buffer = module_.buffers[i];
    if (buffer.pool_offset) continue;
    const std::optional<Storage::Within>& within = job_.program.tensors[bound_[i]].within;
    const uint32_t first = within ? within->first_segment : 0;
    const size_t start = bindings.size();
    bindings.resize(start + buffer.segments);
    for (uint32_t segment = first; segment < first + buffer.segments; ++segment)
      bindings[start + segment % buffer.segments] = {within ? within->tensor : bound_[i], segment, buffer.is_written()};
  }
  if (bindings.size() > limits.max_storage_buffers) {
    unsupported("computing {} takes {} bindings of at most {}, and the device has {}; use smaller inputs",
                describe(job_.group.root->dtype, job_.group.root->shape), bindings.size(),
                format_bytes(segment_bytes(limits)), limits.max_storage_buffers);
  }
  return bindings;
}

void Shader::finish(int64_t threads, Dim workgroups, Dim flops, std::optional<Dim> chains) {
  module_.threads = static_cast<uint32_t>(threads);
  if (has_seen_ || !range_scalars_.empty() || job_.group.root->op == Op::extremes) include("extremes");
  define_before_run(*this, range_scalars_);
  Body after(*this, "after_run");
  if (has_seen_) job_.program.extremes[job_.group.root] = write_extremes(after, workgroups);
  after.finish();

  const DeviceModel& device = job_.device();
  const bool may_share = flops.hint() < (module_.matrix ? device.own_matrix_shader_flops : device.own_shader_flops);
  std::vector<Kernel>& kernels = job_.program.kernels;
  kernels.push_back({kind_,
                     nullptr,
                     bind(),
                     module_.uniforms,
                     std::move(workgroups),
                     std::move(flops),
                     std::move(chains),
                     job_.group.root,
                     job_.step,
                     {work_.begin(), work_.end()}});
  job_.shaders.add(kernels.size() - 1, std::move(module_), may_share);
}

}  // namespace weft::kernels
