#pragma once

#include "ir/graph.h"

// Quick forms of the two primitives that HostPath meets with large inputs. The evaluator's stay plain, as the oracle.
namespace weft::runtime {

// Where a tensor's elements lie in a dense one. It has at least one axis.
struct Strided {
  ir::Extents shape, strides;
  int64_t start = 0;
};

// A view's place in its input. Any other node lies in itself.
Strided locate(const ir::Node& node, std::span<const int64_t> symbols);

// The elements of `source`, which take whole bytes, in the order of `place`.
ir::HostTensor copy_strided(const ir::HostTensor& source, const Strided& place);

// The first or the last places of a sorted row.
struct SortEnd {
  int64_t count;
  bool is_last;
};

// What Op::sort gives for these rows of a float32 tensor, but only at one end of each. The rest is undefined.
ir::HostTensor sort_end(const ir::HostTensor& source, const Strided& rows, SortEnd end);

}  // namespace weft::runtime
