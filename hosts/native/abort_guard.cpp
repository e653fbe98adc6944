#include "native/abort_guard.h"

#include <csetjmp>
#include <csignal>

namespace weft::native {

#ifdef _WIN32

// Rust's abort cannot be caught on Windows.
bool returns_without_abort(const std::function<void()>& call) {
  call();
  return true;
}

#else

namespace {

thread_local sigjmp_buf* guarded_call = nullptr;
struct sigaction earlier_action;

// POSIX lets a handler stop an abort by not returning. Any other abort goes where it went before.
void on_abort(int number) {
  if (guarded_call != nullptr) siglongjmp(*guarded_call, 1);
  sigaction(number, &earlier_action, nullptr);
  raise(number);
}

int install_handler() {
  struct sigaction action = {};
  action.sa_handler = on_abort;
  action.sa_flags = SA_NODEFER;  // Leaves the signal mask as it is, so that no call has to save it.
  return sigaction(SIGABRT, &action, &earlier_action);
}

}  // namespace

bool returns_without_abort(const std::function<void()>& call) {
  [[maybe_unused]] static const int installed = install_handler();
  sigjmp_buf place;
  guarded_call = &place;
  if (sigsetjmp(place, 0) != 0) {
    guarded_call = nullptr;
    return false;
  }
  call();
  guarded_call = nullptr;
  return true;
}

#endif

}  // namespace weft::native
