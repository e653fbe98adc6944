#include "plan/size_range.h"

#include <algorithm>

namespace weft::plan {

SizeRange::SizeRange(const kernels::Program& program, const MemoryLayout& layout, const Launches& launches,
                     std::span<const int64_t> symbols) {
  const auto fix = [&](const ir::Expr& value) { bound(value, value.evaluate(symbols), value.evaluate(symbols)); };
  for (kernels::TensorId id = 0; id < program.tensors.size(); ++id) {
    const kernels::Storage& tensor = program.tensors[id];
    const uint64_t vectors = layout.capacities[id] * 8 / ir::bit_width(tensor.dtype) / 4;
    tensor.is_cache ? fix(tensor.size()) : bound(tensor.size(), 0, static_cast<int64_t>(vectors * 4));
  }
  for (const kernels::Kernel& kernel : program.kernels) {
    fix(kernel.workgroups);
    if (kernel.chains) fix(*kernel.chains);
    // Submissions are cut with a wide margin against watchdogs.
    bound(kernel.flops, 0, kernel.flops.evaluate(symbols) * 2);
  }
  for (const Launch& launch : launches.launches) {
    size_t word = launch.uniform_offset / 4 + kir::kReservedUniforms;
    for (const ir::Expr& value : program.kernels[launch.kernel].uniforms) {
      if (!value.is_constant()) size_for(value).uniforms.push_back(word);
      ++word;
    }
  }
}

SizeRange::Size& SizeRange::size_for(const ir::Expr& value) {
  const auto known = std::ranges::find(sizes_, value, &Size::value);
  return known != sizes_.end() ? *known : sizes_.emplace_back(Size{value});
}

void SizeRange::bound(const ir::Expr& value, int64_t least, int64_t most) {
  if (value.is_constant()) return;
  Size& size = size_for(value);
  size.least = std::max(size.least, least);
  size.most = std::min(size.most, most);
}

bool SizeRange::update(Launches& launches, std::span<const int64_t> symbols) const {
  std::vector<int64_t> values;
  values.reserve(sizes_.size());
  for (const Size& size : sizes_) {
    values.push_back(size.value.evaluate(symbols));
    if (values.back() < size.least || values.back() > size.most) return false;
  }
  for (size_t i = 0; i < sizes_.size(); ++i) {
    for (const size_t word : sizes_[i].uniforms) launches.uniforms[word] = static_cast<uint32_t>(values[i]);
  }
  return true;
}

}  // namespace weft::plan
