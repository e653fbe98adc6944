#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace weft::ir {

// A handle stands for a sequence that the runtime keeps while a Loop runs, so that one plan of the body serves every
// length. Its one item is the length, an int64 scalar.
enum class BundleKind : uint8_t { none, tensor, sequence, handle };

// What an ONNX name can stand for. An optional is its content, or none.
template <class Tensor>
struct Bundle {
  BundleKind kind = BundleKind::none;
  std::vector<Tensor> items;

  Bundle() = default;
  Bundle(Tensor tensor) : kind(BundleKind::tensor) { items.push_back(std::move(tensor)); }  // NOLINT: implicit
  static Bundle sequence(std::vector<Tensor> items) {
    Bundle bundle;
    bundle.kind = BundleKind::sequence;
    bundle.items = std::move(items);
    return bundle;
  }

  const Tensor& tensor() const { return items.front(); }

  // The same structure, with `convert` applied to each tensor.
  template <class Convert>
  auto map(Convert convert) const {
    Bundle<decltype(convert(items.front()))> mapped;
    mapped.kind = kind;
    for (const Tensor& item : items) mapped.items.push_back(convert(item));
    return mapped;
  }
};

}  // namespace weft::ir
