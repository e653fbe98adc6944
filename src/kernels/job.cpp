#include "kernels/job.h"

#include "base/math.h"
#include "wgsl/print.h"

namespace weft::kernels {

void ShaderPool::add(size_t kernel, kir::Module module, bool may_share) {
  kir::Literals literals;
  const uint64_t outline = kir::outline(module, literals);
  const uint64_t key = may_share ? outline : mix_all(outline, literals);
  Family& family = families_.try_emplace(key, Family{std::move(module)}).first->second;
  family.kernels.push_back(kernel);
  family.literals.push_back(std::move(literals));
}

Task<> ShaderPool::print(std::vector<Kernel>& kernels, const Target& target, Pauses* pauses) {
  for (auto& entry : families_) {
    co_await pause(pauses);
    Family& family = entry.second;
    const std::vector<kir::Literals> added = kir::generalize(family.module, family.literals);
    const auto wgsl = std::make_shared<const std::string>(wgsl::print(family.module, target));
    for (size_t i = 0; i < added.size(); ++i) {
      Kernel& kernel = kernels[family.kernels[i]];
      kernel.wgsl = wgsl;
      kernel.uniforms.insert(kernel.uniforms.end(), added[i].begin(), added[i].end());
    }
  }
  for (const auto& [kernel, original] : copies_) {
    kernels[kernel].wgsl = kernels[original].wgsl;
    kernels[kernel].uniforms = kernels[original].uniforms;
  }
}

}  // namespace weft::kernels
