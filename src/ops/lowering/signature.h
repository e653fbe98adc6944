#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/algebra/symbols.h"
#include "ir/bundle.h"
#include "ir/intervals.h"

namespace weft::ops {

// What an earlier stage, or the model's declaration, knew about a tensor. Each size has the name of its symbol, or ""
// if it is fixed; sizes of one name are expected to agree.
struct Provenance {
  std::vector<std::string> dims;
  std::optional<std::vector<std::string>> elements;  // If the tensor is a constant or holds sizes.
};

// A tensor as the compiler sees it when it enters a stage.
struct Argument {
  ir::DType dtype;
  const ir::Extents* shape;
  const ir::HostTensor* host;  // Null if the data is only on the GPU.
  const Provenance* provenance;
  std::optional<ir::Interval> bounds{};  // Of its elements, if they are known without the data.
};

using Arguments = std::vector<ir::Bundle<Argument>>;

// The calls that a compiled stage is right for. Input slots number the tensors of the arguments in order.
struct Signature {
  struct Slot {
    ir::DType dtype;
    ir::Shape shape;
    std::optional<ir::HostTensor> constant;
    std::vector<ir::Dim> elements;
  };
  // Where one of the first symbols gets its value.
  struct Source {
    uint32_t slot;
    uint32_t position;
    bool is_element;  // Else a dimension.
  };
  // A value computed on the host. Its elements are the next symbols, unless they must equal `expected`.
  struct Probe {
    const ir::Node* node;
    std::vector<uint32_t> slots;  // The inputs that it reads.
    size_t guards_before;         // These must hold before it is safe to compute.
    std::optional<ir::HostTensor> expected;
  };

  std::vector<ir::Bundle<Slot>> arguments;
  std::vector<Source> sources;
  std::vector<Probe> probes;
  std::vector<ir::Guard> guards;
  std::vector<ir::Guard> preferences;  // A call that fails some is only slower.
  std::vector<ir::Definition> definitions;
  // Where the two symbols behind Node::draw are, the seeded one first. No guard or probe reads them; `match` gives
  // zeros.
  std::optional<size_t> first_draw;

  // The inputs that any probe reads.
  std::set<uint32_t> probed_slots() const;
  // The symbols' values for a call, if it passes every guard.
  std::optional<std::vector<int64_t>> match(const Arguments& given) const;
};

}  // namespace weft::ops
