#pragma once

#include "plan/launches.h"
#include "plan/memory.h"

namespace weft::plan {

// The sizes that a layout and its launches serve with nothing changed but uniforms. A decoder's context grows on every
// run, and its layers share a handful of sizes, so checking those replaces planning again.
class SizeRange {
 public:
  // For a plan that was made for `symbols`.
  SizeRange(const kernels::Program& program, const MemoryLayout& layout, const Launches& launches,
            std::span<const int64_t> symbols);

  // Brings the uniforms up to date, unless the sizes need another plan.
  bool update(Launches& launches, std::span<const int64_t> symbols) const;

 private:
  struct Size {
    ir::Expr value;
    int64_t least = INT64_MIN, most = INT64_MAX;
    std::vector<size_t> uniforms{};  // The words that hold it.
  };

  Size& size_for(const ir::Expr& value);
  void bound(const ir::Expr& value, int64_t least, int64_t most);

  std::vector<Size> sizes_;
};

}  // namespace weft::plan
