#include "interrupts.h"

#include <atomic>

namespace weft::python {
namespace {

// Null once the signal has come.
std::atomic<Session*> watched = nullptr;

void on_interrupt(int /*number*/) {
  if (Session* session = watched.exchange(nullptr)) session->abort();
}

}  // namespace

AbortOnInterrupt::AbortOnInterrupt(Session& session) {
  watched = &session;
  struct sigaction action = {};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(SIGINT, &action, &earlier_);
}

AbortOnInterrupt::~AbortOnInterrupt() {
  sigaction(SIGINT, &earlier_, nullptr);
  if (watched.exchange(nullptr) == nullptr) std::raise(SIGINT);
}

}  // namespace weft::python
