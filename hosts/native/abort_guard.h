#pragma once

#include <functional>

namespace weft::native {

// wgpu-native answers a device that is lost in a submission or a poll by aborting the process. This makes such a call,
// and gives false if it aborted. Nothing is unwound, so the call must own nothing.
bool returns_without_abort(const std::function<void()>& call);

}  // namespace weft::native
