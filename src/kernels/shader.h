#pragma once

#include <map>
#include <set>

#include "kernels/extremes.h"
#include "kernels/kernels.h"
#include "kernels/tuning.h"

namespace weft::kernels {

// The type of a uniform block with `count` sizes, and one of them.
std::string declare_uniforms(size_t count);
std::string uniform_at(size_t position);

// Collects the parts of one kernel. The kernel's own code defines `fn run(group: u32, thread: u32)`; this class prints
// the entry point that calls it, the bindings, the uniforms, and the library functions that the text uses.
class Shader {
 public:
  // How a tensor is read or written: in runs of 1, 2 or 4 words, or by the bits of a word that others write too.
  enum class Use : uint8_t { read1, read2, read4, write1, write2, write4, write_bits, atomic };
  struct Bound {
    TensorId tensor;
    std::set<Use> uses;
  };

  explicit Shader(const Job& job) : job_(job) {}
  const Job& job() const { return job_; }

  // Adds wgsl/NAME.wgsl. Each `for (var i = 0u; i < NAME; i++) {` on a line of its own, where NAME was given to
  // `define`, is unrolled, so that the arrays that it indexes can live in registers under any shader compiler.
  void include(std::string_view file) { files_.push_back(file); }
  // Also defines its constants. A kernel on subgroup matrices gets the subgroup's number as a third argument to `run`.
  void include(const Tiling& tiling);
  void define(const std::string& name, int64_t value);
  // Defines `fn name() -> u32`.
  void define_size(const std::string& name, const Dim& size);
  void add_code(const std::string& code) { code_ += code; }

  // A u32 expression for a size: a literal, or a uniform if it is symbolic.
  std::string size(const Dim& size);
  // Binds a tensor and returns the function that uses it so. Positions count runs of words.
  //   readN(position) -> words         writeN(position, words)         write_bits(position, mask, bits)
  //   atomic(position, expected, desired) -> the word that was there, which is `expected` if the exchange was made
  std::string accessor(TensorId tensor, Use use);
  uint32_t binding_count() const;
  ExtremesHooks& extremes() { return extremes_; }
  void note_origin(const Node& node) { origins_.insert(node.origin); }
  // Whether this is the kernel that was asked to write zeros.
  bool is_zeroed() const { return job_.zeroed_kernel == job_.program.kernels.size(); }

  // Adds the kernel to the program.
  void finish(std::string kind, uint32_t threads, Dim workgroups, Dim flops = 0, std::optional<Dim> chains = {});

 private:
  std::string entry_point(uint32_t threads) const;

  const Job& job_;
  ExtremesHooks extremes_{*this};
  std::vector<std::string_view> files_;
  std::map<std::string, int64_t, std::less<>> constants_;
  std::string code_;
  std::vector<Bound> bound_;
  std::vector<Expr> uniforms_;
  std::set<uint32_t> origins_;
  bool uses_subgroup_matrices_ = false;
};

}  // namespace weft::kernels
