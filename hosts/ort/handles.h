#pragma once

#include <memory>

#include "ort/model_writer.h"
#include "weft/weft_c.h"

namespace weft::ort {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

inline void check(WeftStatus status) {
  if (status == WEFT_OK) return;
  throw Ort::Exception(weft_error_message(), status == WEFT_BAD_INPUT ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL);
}

// No exception may leave a function that ONNX Runtime calls.
template <class Action>
OrtStatus* attempt(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

}  // namespace weft::ort
