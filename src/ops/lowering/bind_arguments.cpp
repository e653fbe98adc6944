#include "ops/lowering/bind_arguments.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace weft::ops {
namespace {

using namespace ir;

class Binder {
 public:
  explicit Binder(LoweredStage& stage) : stage_(stage) {}

  // `earlier` are this tensor's slots in other variants.
  Signature::Slot describe(const Argument& argument, const std::vector<const Signature::Slot*>& earlier) {
    Signature::Slot slot{argument.dtype, {}, {}, {}};
    const Extents& shape = *argument.shape;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      std::string name = argument.provenance != nullptr ? argument.provenance->dims[axis] : "";
      const auto differed = [&](const Signature::Slot* other) {
        return other->shape.size() == shape.size() && other->shape[axis].hint() > 1 &&
               other->shape[axis] != shape[axis];
      };
      if (name.empty() && (argument.provenance == nullptr || std::any_of(earlier.begin(), earlier.end(), differed))) {
        name = format("input{}.{}", slot_, axis);
      }
      // Sizes 0 and 1 change what broadcasting means and which kernels suit, so they get variants of their own.
      slot.shape.push_back(shape[axis] <= 1 ? shape[axis] : size(name, shape[axis], {slot_, axis, false}));
    }
    if (argument.host == nullptr || argument.provenance == nullptr || !argument.provenance->elements) return slot;

    const std::vector<std::string>& elements = *argument.provenance->elements;
    if (elements.empty()) slot.constant = argument.host->clone();  // It may be the caller's memory.
    for (uint32_t i = 0; i < elements.size(); ++i)
      slot.elements.push_back(size(elements[i], argument.host->integer(i), {slot_, i, true}));
    return slot;
  }

  Value node_for(const Signature::Slot& slot, const Argument& argument) {
    const uint32_t number = slot_++;
    if (slot.constant) return constant(*stage_.graph, *slot.constant);
    if (!slot.elements.empty()) return sizes(*stage_.graph, slot.elements, *argument.shape, slot.dtype);
    return input(*stage_.graph, number, slot.dtype, slot.shape);
  }

 private:
  Dim size(const std::string& name, int64_t hint, Signature::Source source) {
    if (name.empty() || (source.is_element && hint == 1)) return hint;
    // Exports do give one name to sizes that differ.
    const auto [known, is_new] = symbols_.try_emplace({name, hint});
    if (is_new) {
      known->second = hint > 1 ? stage_.symbols->add(name, hint, stage_.symbols->is_general ? 1 : 2)
                               : element_symbol(*stage_.symbols, name, hint);
      if (hint > 1) prefers_at_most(2, known->second);
      stage_.signature.sources.push_back(source);
    }
    return known->second;
  }

  LoweredStage& stage_;
  std::map<std::pair<std::string, int64_t>, Dim> symbols_;
  uint32_t slot_ = 0;
};

}  // namespace

Dim element_symbol(Symbols& symbols, std::string name, int64_t hint) {
  return symbols.add(std::move(name), hint, hint < 0 ? std::nullopt : std::optional(std::min<int64_t>(hint, 1)));
}

std::vector<Bundle<Value>> bind_arguments(const Arguments& arguments, const LowerOptions& options,
                                          LoweredStage& stage) {
  stage.symbols->is_general = options.is_general;
  Binder binder(stage);
  std::vector<Bundle<Value>> values(arguments.size());
  stage.signature.arguments.resize(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    Bundle<Signature::Slot>& slots = stage.signature.arguments[i];
    values[i].kind = slots.kind = arguments[i].kind;
    for (size_t item = 0; item < arguments[i].items.size(); ++item) {
      std::vector<const Signature::Slot*> earlier_slots;
      for (const Signature* other : options.earlier) {
        if (item < other->arguments[i].items.size()) earlier_slots.push_back(&other->arguments[i].items[item]);
      }
      slots.items.push_back(binder.describe(arguments[i].items[item], earlier_slots));
      values[i].items.push_back(binder.node_for(slots.items.back(), arguments[i].items[item]));
    }
  }
  return values;
}

}  // namespace weft::ops
