#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/text.h"

namespace weft {

enum class ErrorKind : uint8_t {
  bad_input,    // The caller's tensors or arguments.
  bad_model,    // A file that is missing, damaged or against the ONNX specification.
  unsupported,  // A valid model that Weft cannot run, here or at all.
  device,       // No adapter, no memory, or a lost device.
  aborted,
  internal,  // A fault of Weft's.
};

// Narrows a kind down, for callers who act on the cause.
enum class ErrorCode : uint8_t {
  none,
  malformed_node,  // Its attributes or its list of inputs are wrong, whatever the inputs hold.
};

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message, ErrorCode code = ErrorCode::none)
      : kind_(kind), code_(code), message_(std::move(message)) {}
  ErrorKind kind() const { return kind_; }
  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorKind kind_;
  ErrorCode code_;
  std::string message_;
};

// A message gives the cause, then the remedy after a semicolon. The lowering adds the node.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(kind, format_erased(pattern.get(), fmt::make_format_args(args...)));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> pattern, Args&&... args) {
  fail(ErrorKind::bad_model, pattern, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> pattern, Args&&... args) {
  fail(ErrorKind::unsupported, pattern, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(ErrorKind::bad_model, format_erased(pattern.get(), fmt::make_format_args(args...)),
              ErrorCode::malformed_node);
}

// States an invariant of Weft's own.
inline void expect(bool holds, const char* invariant) {
  if (!holds) fail(ErrorKind::internal, "internal error: expected {}; please report this with the model", invariant);
}

}  // namespace weft
