#include "ops/lowering/signature.h"

#include <algorithm>

#include "ir/evaluate.h"

namespace weft::ops {
namespace {

bool fits_structure(const Signature::Slot& slot, const Argument& given) {
  if (slot.dtype != given.dtype || slot.shape.size() != given.shape->size()) return false;
  if (slot.constant) return given.host != nullptr && slot.constant->same_content(*given.host);
  return slot.elements.empty() || (given.host != nullptr && given.host->size() == std::ssize(slot.elements));
}

bool fits_sizes(const Signature::Slot& slot, const Argument& given, std::span<const int64_t> symbols) {
  for (size_t axis = 0; axis < slot.shape.size(); ++axis) {
    if (slot.shape[axis].evaluate(symbols) != (*given.shape)[axis]) return false;
  }
  for (size_t i = 0; i < slot.elements.size(); ++i) {
    if (slot.elements[i].evaluate(symbols) != given.host->integer(static_cast<int64_t>(i))) return false;
  }
  return true;
}

}  // namespace

std::set<uint32_t> Signature::probed_slots() const {
  std::set<uint32_t> slots;
  for (const Probe& probe : probes) slots.insert(probe.slots.begin(), probe.slots.end());
  return slots;
}

std::optional<std::vector<int64_t>> Signature::match(const Arguments& given) const {
  std::vector<std::pair<const Slot*, const Argument*>> slots;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].kind != given[i].kind || arguments[i].items.size() != given[i].items.size()) return std::nullopt;
    for (size_t item = 0; item < given[i].items.size(); ++item) {
      if (!fits_structure(arguments[i].items[item], given[i].items[item])) return std::nullopt;
      slots.emplace_back(&arguments[i].items[item], &given[i].items[item]);
    }
  }

  std::vector<int64_t> symbols;
  for (const Source& source : sources) {
    const Argument& argument = *slots[source.slot].second;
    symbols.push_back(source.is_element ? argument.host->integer(source.position) : (*argument.shape)[source.position]);
  }
  for (const auto& [slot, argument] : slots) {
    if (!fits_sizes(*slot, *argument, symbols)) return std::nullopt;
  }

  size_t passed = 0;
  const auto pass_guards = [&](size_t count) {
    while (passed < count && guards[passed].holds(symbols)) ++passed;
    return passed >= count;
  };
  // Draws and abbreviations lie between the probes' symbols.
  auto definition = definitions.begin();
  const auto fill_to_next_probe = [&] {
    for (;; ++definition) {
      if (first_draw == symbols.size()) symbols.resize(symbols.size() + 2);
      if (definition == definitions.end() || definition->symbol != symbols.size()) return;
      symbols.push_back(definition->value.evaluate(symbols));
    }
  };
  fill_to_next_probe();
  std::vector<ir::HostTensor> inputs(probes.empty() ? 0 : slots.size());
  for (const Probe& probe : probes) {
    if (!pass_guards(probe.guards_before)) return std::nullopt;
    for (const uint32_t slot : probe.slots) {
      if (slots[slot].second->host == nullptr) return std::nullopt;
      inputs[slot] = *slots[slot].second->host;
    }
    const ir::HostTensor value = ir::evaluate({probe.node}, {.symbols = symbols, .inputs = inputs})[0];
    if (probe.expected && !probe.expected->same_content(value)) return std::nullopt;
    for (int64_t i = 0; !probe.expected && i < value.size(); ++i) symbols.push_back(value.integer(i));
    fill_to_next_probe();
  }
  return pass_guards(guards.size()) ? std::optional(std::move(symbols)) : std::nullopt;
}

}  // namespace weft::ops
