// The C++ API is written on weft/weft_c.h alone.
#pragma once

#include <mutex>

#include "weft/weft.h"
#include "weft/weft_c.h"

namespace weft {
namespace cpp {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

inline void check(WeftStatus status) {
  using enum Exception::Kind;
  constexpr Exception::Kind kKinds[] = {bad_input, bad_model, unsupported, device, aborted, internal};
  if (status != WEFT_OK) throw Exception(kKinds[status - WEFT_BAD_INPUT], weft_error_message());
}

inline Owned<WeftModel> open_model(const std::string& location) {
  WeftModel* model = nullptr;
  check(weft_model_open(location.c_str(), &model));
  return {model, weft_model_free};
}

// A call whose listener runs the caller's functions. What they throw ends the call, and is thrown again by `check`.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  WeftCall* get() const { return call_.get(); }
  void check(WeftStatus status);

  template <class Options>
  void set_common(const Options& options) {
    for (const auto& [name, size] : options.dims) weft_call_fix_dimension(get(), name.c_str(), size);
    weft_call_set(get(), WEFT_MEMORY_BUDGET, static_cast<double>(options.memory_budget));
    weft_call_set(get(), WEFT_F16_PRODUCTS, options.f16_products);
  }

  std::function<void(uint64_t, uint64_t)> on_progress;
  std::function<void(const std::string&)> on_warning;
  std::function<bool()> should_stop;

 private:
  static void shield(void* context, const std::function<void(Call&)>& action);

  Owned<WeftCall> call_;
  std::exception_ptr thrown_;
};

// What the public classes keep from their users.
struct Access {
  static const WeftDevice* handle(const Device& device);
  static Tensor wrap(WeftTensor* tensor);
  // A tensor that is on another device than this one, which may be null, comes to the host first.
  static Owned<WeftFeeds> feeds(const Tensors& tensors, const WeftDevice* device);
};

}  // namespace cpp

struct Device::State {
  cpp::Owned<WeftDevice> handle;
  std::string name;
};

}  // namespace weft
