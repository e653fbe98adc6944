#pragma once

#include <map>

#include "base/error.h"

namespace weft::passes {

// Says of every ONNX node which limit of the device it exceeds. Its own message is about the first.
class Refusal : public Error {
 public:
  using Causes = std::map<uint32_t, std::string>;  // By origin.

  Refusal(std::string message, Causes causes)
      : Error(ErrorKind::unsupported, std::move(message)), causes_(std::move(causes)) {}
  const Causes& causes() const { return causes_; }

 private:
  Causes causes_;
};

// Goes on past the work that a limit stops, to find the rest of it.
class Refusals {
 public:
  template <class Work>
  void attempt(uint32_t origin, Work work) {
    try {
      work();
    } catch (const Error& error) {
      // Any other error after a refusal comes of the work that was left out.
      if (error.kind() == ErrorKind::unsupported) causes_.emplace(origin, error.what());
      if (causes_.empty()) throw;
    }
  }

  void throw_if_any() const {
    if (!causes_.empty()) throw Refusal(causes_.begin()->second, causes_);
  }

 private:
  Refusal::Causes causes_;
};

}  // namespace weft::passes
