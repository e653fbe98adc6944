#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// Neighbouring invocations that reduce their values through workgroup memory. All of a workgroup must take part.
struct Team {
  using Combine = std::function<Value(const Value&, const Value&)>;
  enum class Receiver : uint8_t { first_member, all };

  Value member;  // The invocation's place in its team.
  int64_t size;
  int64_t threads;  // Of the workgroup.
  // Reductions of which a workgroup does only one may share memory of this name.
  const char* memory = nullptr;

  // Replaces each variable by its combination over the team.
  void reduce(Body& body, const Values& variables, const Combine& combine, Receiver receiver) const;
};

// Calls `visit` with the items member, member + size, ... below `count`, and whether each exists; one that does not
// repeats the last. Unrolled, later visits to the same items find their loads done.
void for_each_item(Body& body, const Expr& member, int64_t size, const Dim& count, bool is_unrolled,
                   const std::function<void(const Expr& item, const Value& exists)>& visit);

}  // namespace weft::kernels
