#pragma once

#include "base/error.h"
#include "kernels/program.h"
#include "kir/sharing.h"

namespace weft::kernels {

// Collects the modules of a program's kernels, and prints one shader for all that can share it.
class ShaderPool {
 public:
  void add(size_t kernel, kir::Module module, bool may_share);
  // For a kernel with the same module as an earlier one.
  void repeat(size_t kernel, size_t original) { copies_.emplace_back(kernel, original); }
  Task<> print(std::vector<Kernel>& kernels, const Target& target, Pauses* pauses);

 private:
  struct Family {
    kir::Module module;
    std::vector<size_t> kernels{};
    std::vector<kir::Literals> literals{};
  };
  std::unordered_map<uint64_t, Family> families_;  // By outline.
  std::vector<std::pair<size_t, size_t>> copies_;
};

// A group that needs kernels, and the program to add them to.
struct Job {
  const Group& group;
  TensorId result;
  size_t step;
  Program& program;
  ShaderPool& shaders;

  const Target& target() const { return program.target; }
  const DeviceModel& device() const { return program.target.model; }
  bool is_primitive(Op op) const { return group.kind == Group::Kind::primitive && group.root->op == op; }
  // Whether a workgroup of so many invocations and bytes fits the device.
  bool fits(int64_t threads, int64_t memory) const {
    return threads <= target().limits.max_invocations && memory <= target().limits.max_workgroup_memory;
  }
};

}  // namespace weft::kernels
