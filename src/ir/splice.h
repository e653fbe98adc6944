#pragma once

#include "ir/build.h"

namespace weft::ir {

// A cache of [rows, heads, length, entry] in which each row keeps its `earlier` entries up to its start, has `fresh`
// ones from there to its end, and zeros after that. Starts and ends are int32 of [rows, 1, 1, 1], and a row takes at
// most all of its fresh entries. The host must be able to compute both, since the runtime then works in place.
struct Splice {
  const Node *earlier, *fresh, *starts, *ends;
  const Node* later;  // The cache without the earlier entries.

  static Value build(Value earlier, Value fresh, Value starts, Value ends);
  // The parts of what `build` made, with the starts and ends broadcast along the length.
  static std::optional<Splice> of(const Node& node);
};

}  // namespace weft::ir
