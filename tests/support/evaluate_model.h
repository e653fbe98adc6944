#pragma once

#include "onnx/model.h"

namespace weft::test {

// Lowers a model whose plan never breaks and runs it on the CPU evaluator, which tests operators without any kernel.
std::vector<ir::HostTensor> evaluate_model(std::vector<std::byte> model, const std::vector<ir::HostTensor>& inputs);

}  // namespace weft::test
