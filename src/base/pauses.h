#pragma once

#include <chrono>

#include "base/task.h"

namespace weft {

// Lets a long computation give way to other work. It awaits `pause` often, and its owner runs it for a while at a time.
class Pauses {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // Starts or resumes a task that awaits nothing else, and says whether it has ended.
  template <class T>
  bool advance(Task<T>& task, Duration allowed) {
    deadline_ = std::chrono::steady_clock::now() + allowed;
    paused_ ? std::exchange(paused_, nullptr).resume() : static_cast<void>(task.await_ready());
    return !paused_;
  }

  // Null stands for work that nothing interrupts.
  friend bool is_due(const Pauses* pauses) {
    return pauses != nullptr && std::chrono::steady_clock::now() >= pauses->deadline_;
  }

  struct Awaiter {
    Pauses* pauses;
    bool await_ready() const { return !is_due(pauses); }
    void await_suspend(std::coroutine_handle<> waiter) const { pauses->paused_ = waiter; }
    void await_resume() const {}
  };

 private:
  std::chrono::steady_clock::time_point deadline_;
  std::coroutine_handle<> paused_;
};

inline Pauses::Awaiter pause(Pauses* pauses) { return {pauses}; }

}  // namespace weft
