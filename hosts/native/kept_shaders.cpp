#include "native/kept_shaders.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/math.h"
#include "base/text.h"

namespace weft::native {

void keep_shader_if_asked(const std::string& wgsl) {
  const char* folder = std::getenv("WEFT_SHADERS");
  if (folder == nullptr) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  std::ofstream(std::filesystem::path(folder) / format("{:016x}.wgsl", mix_all(0, wgsl))) << wgsl;
}

}  // namespace weft::native
