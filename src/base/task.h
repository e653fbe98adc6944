#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "base/error.h"

namespace weft {
namespace detail {

template <class T>
struct TaskResult {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

// Work that may wait for the host. It starts when awaited, and all of it runs on one thread. A blocking host never
// suspends it; a JavaScript host suspends it on a Signal.
//
// g++ 12 destroys braced temporaries inside a co_await expression twice: give them a name first.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct ResumeCaller {
    bool await_ready() noexcept { return false; }
    std::coroutine_handle<> await_suspend(Handle self) noexcept { return self.promise().caller; }
    void await_resume() noexcept {}
  };

  struct promise_type : detail::TaskResult<T> {
    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // Running the task here keeps the stack flat in loops whose steps never suspend.
  bool await_ready() {
    handle_.resume();
    return handle_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) { handle_.promise().caller = caller; }
  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

  // Runs the task to its end, on a host whose calls block.
  T wait() && {
    expect(await_ready(), "a blocking host never to suspend");
    return await_resume();
  }

 private:
  explicit Task(Handle handle) : handle_(handle) {}
  Handle handle_;
};

// The root of a chain of tasks on an asynchronous host: it starts at once, frees itself, and must catch its errors.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// Awaited by one task until the host calls `finish`.
class Signal {
 public:
  void finish(std::optional<Error> error = std::nullopt) {
    error_ = std::move(error);
    finished_ = true;
    if (waiter_) waiter_.resume();
  }

  struct Awaiter {
    Signal* signal;
    bool await_ready() const { return signal->finished_; }
    void await_suspend(std::coroutine_handle<> waiter) const { signal->waiter_ = waiter; }
    void await_resume() const {
      if (signal->error_) throw Error(*signal->error_);
    }
  };
  Awaiter operator co_await() { return {this}; }

 private:
  std::coroutine_handle<> waiter_;
  std::optional<Error> error_;
  bool finished_ = false;
};

}  // namespace weft
