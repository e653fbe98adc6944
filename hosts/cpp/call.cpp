#include "cpp/handles.h"

namespace weft::cpp {

Call::Call() : call_(nullptr, weft_call_free) {
  const WeftListener listener = {.context = this,
                                 .on_progress =
                                     [](void* self, uint64_t loaded, uint64_t total) {
                                       shield(self, [&](Call& call) {
                                         if (call.on_progress) call.on_progress(loaded, total);
                                       });
                                     },
                                 .on_warning =
                                     [](void* self, const char* text) {
                                       shield(self, [&](Call& call) {
                                         if (call.on_warning) call.on_warning(text);
                                       });
                                     },
                                 .should_stop =
                                     [](void* self) {
                                       bool stops = false;
                                       shield(self,
                                              [&](Call& call) { stops = call.should_stop && call.should_stop(); });
                                       return stops;
                                     }};
  call_.reset(weft_call_new(&listener));
}

void Call::shield(void* context, const std::function<void(Call&)>& action) {
  Call& call = *static_cast<Call*>(context);
  try {
    if (!call.thrown_) action(call);
  } catch (...) {
    call.thrown_ = std::current_exception();
    weft_call_abort(call.get());
  }
}

void Call::check(WeftStatus status) {
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  cpp::check(status);
}

}  // namespace weft::cpp
