#pragma once

#include "kernels/job.h"
#include "kir/builder.h"
#include "kir/scalars.h"

namespace weft::kernels {

using kir::Access, kir::Value, kir::Values;

// The arguments of `run`.
inline const Value kGroup = kir::named("group"), kThread = kir::named("thread");

class RowSums;

// Builds the module of one kernel. Its own code, printed or handwritten, defines `fn run(group: u32, thread: u32)`.
class Shader {
 public:
  Shader(const Job& job, std::string kind) : job_(job), kind_(std::move(kind)) {}
  // With the schedule's parameters as constants.
  Shader(const Job& job, const Schedule& schedule);

  const Job& job() const { return job_; }
  kir::Module& module() { return module_; }

  // Adds the handwritten NAME.wgsl.
  void include(std::string_view name) { module_.sources.push_back(name); }
  void define(std::string_view name, int64_t value) { module_.constants[std::string(name)] = value; }
  // Defines `fn name() -> u32`.
  void define_size(std::string name, const Dim& size);
  Value workgroup_array(std::string name, kir::Type element, int64_t length);
  // Says that a workgroup array holds the node's elements, row-major, from here on.
  void keep_local(const Node* node, Value array) {
    note_origin(*node);
    locals_.emplace(node, std::move(array));
  }
  // That array, or null.
  const Value* local(const Node* node) const {
    const auto found = locals_.find(node);
    return found != locals_.end() ? &found->second : nullptr;
  }
  // Binds the tensor.
  Value access(TensorId tensor, Access how, Values operands);
  // The variable that holds one of passes::find_range_scalars, which is computed before `run`.
  Value range_scalar(const Node* node);
  // Says that the kernel shows the root's elements to `see`, so it has their extremes to write after `run`.
  void note_seen() { has_seen_ = true; }
  void note_origin(const Node& node) { work_.insert(&node); }

  // Adds the kernel to the program.
  void finish(int64_t threads, Dim workgroups, Dim flops = 0, std::optional<Dim> chains = {});

  RowSums* row_sums = nullptr;  // While they serve the hooks.

 private:
  void pool_constants();
  std::vector<Binding> bind();

  const Job& job_;
  std::string kind_;
  kir::Module module_;
  std::vector<TensorId> bound_;  // For each of the module's buffers.
  Nodes range_scalars_;
  std::map<const Node*, Value> locals_;
  bool has_seen_ = false;
  passes::NodeSet work_;
};

// Builds a function of a shader.
class Body : public kir::Builder {
 public:
  explicit Body(Shader& shader, std::string name = "run", Values parameters = {kGroup, kThread})
      : Builder(shader.module(), std::move(name), std::move(parameters)), shader_(shader) {}

  Shader& shader() const { return shader_; }
  const Job& job() const { return shader_.job(); }

 private:
  Shader& shader_;
};

}  // namespace weft::kernels
