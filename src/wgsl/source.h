#pragma once

#include "kir/module.h"

// Handwritten WGSL, read into the kernel IR as far as its statements. Expressions stay text.
//
// A loop that is written `@unroll for (var i = 0u; i < END; i++)` is unrolled. END is a literal, or one of the module's
// constants.
namespace weft::wgsl {

struct SourceFunction {
  std::string name, signature, result;
  kir::Block body;
};

struct Source {
  std::vector<std::string> declarations;
  std::vector<SourceFunction> functions;
};

// The file NAME.wgsl, from anywhere under src/.
const Source& source(std::string_view name);
// A function of library_*.wgsl, or null.
const SourceFunction* library_function(const std::string& name);

// Text for the printer to copy.
kir::Value verbatim(std::string_view text);

// The files without their comments, by name. The build embeds them.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace weft::wgsl
