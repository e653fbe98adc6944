#pragma once

#include <memory>
#include <string>

#include "onnx/files.h"

namespace weft::native {

// The model at a path, and the external data in its folder.
std::shared_ptr<onnx::Files> local_files(const std::string& model_path);

}  // namespace weft::native
