# Writes the WGSL files in FILES to the C++ file OUTPUT, as raw strings.
set(cases "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME_WLE)
  file(READ ${path} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"wgsl(${text})wgsl\";\n")
endforeach()

file(WRITE ${OUTPUT} "// Generated from src/kernels/wgsl by cmake/embed_wgsl.cmake.
#include <stdexcept>
#include <string>
#include <string_view>

namespace weft::kernels {

std::string_view wgsl_file(std::string_view name) {
${cases}  throw std::logic_error(\"no WGSL file is named \" + std::string(name));
}

}  // namespace weft::kernels
")
