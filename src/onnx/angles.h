#pragma once

#include "onnx/model.h"

namespace weft::onnx {

// PyTorch's `angle` of a negative real number is +pi, but its exporters write
//
//   a = Atan(imaginary / real); Where(real < 0, Where(imaginary > 0, a + pi, a - pi), a)
//
// which gives -pi. A transform's first and middle bins are real, and models have learnt their phase. So where the
// imaginary part comes from a forward DFT or STFT, this makes that one test `imaginary >= 0`.
void restore_spectrum_angles(Model& model);

}  // namespace weft::onnx
