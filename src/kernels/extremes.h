#pragma once

#include "kernels/kernels.h"

// The least and greatest element of a tensor, without a dispatch of their own. Each workgroup of the kernel that stores
// the tensor also writes the pair for its share; each workgroup that needs the result combines those pairs first.
namespace weft::kernels {

class Body;
class Shader;

// Notes in the program which tensors' extremes are wanted. Returns the target, less the workgroup memory that it takes.
Target prepare_extremes(const std::vector<passes::Group>& groups, Program& program, Target target);
// Adds whatever kernels are still needed: none, if the tensor is small and its own kernel watched it.
void add_extremes(const Job& job);

// One shader's part in this.
class ExtremesHooks {
 public:
  explicit ExtremesHooks(Shader& shader) : shader_(shader) {}

  // The variable that holds one of passes::find_range_scalars.
  std::string scalar(const Node* node);
  // To be told of the elements of the group's root as they are stored. Conditions may be left out.
  void note_stored(Body& body, const std::vector<std::string>& values, const std::vector<std::string>& conditions);
  // Defines `before_run(thread)` and `after_run(group, thread)`, which the entry point calls.
  void define(uint32_t threads, const Dim& workgroups);

 private:
  void define_before_run(uint32_t threads);
  void define_after_run(const Dim& workgroups);

  Shader& shader_;
  Nodes scalars_;
  bool has_watched_ = false;
};

}  // namespace weft::kernels
