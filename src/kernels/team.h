#pragma once

#include <functional>

#include "kernels/body.h"

namespace weft::kernels {

// Neighbouring invocations that combine their values through workgroup memory. All of a workgroup must take part.
struct Team {
  using Combine = std::function<std::string(const std::string&, const std::string&)>;
  enum class Receiver : uint8_t { first_member, all };

  std::string member;  // The invocation's place in its team.
  int64_t size;
  uint32_t threads;  // Of the workgroup.

  // Replaces each variable by its combination over the team.
  void share(Body& body, const Values& variables, std::string_view type, const Combine& combine,
             Receiver receiver) const;
};

}  // namespace weft::kernels
