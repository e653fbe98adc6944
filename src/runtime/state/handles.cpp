#include "runtime/state/handles.h"

namespace weft::runtime {
namespace {

using SharedItems = std::shared_ptr<std::vector<StageValue>>;

ir::Bundle<StageValue> handle_of(SharedItems items) {
  const ir::HostTensor length = ir::HostTensor::from_integers(ir::DType::i64, {}, {std::ssize(*items)});
  ir::Bundle<StageValue> handle(StageValue{length, nullptr, std::move(items)});
  handle.kind = ir::BundleKind::handle;
  return handle;
}

std::ptrdiff_t number_in(const ir::Bundle<StageValue>& scalar) {
  return static_cast<std::ptrdiff_t>(scalar.tensor().tensor.host->integer(0));
}

std::vector<StageValue> items_of(const ir::Bundle<StageValue>& handle) {
  const std::vector<StageValue>& items = *handle.tensor().sequence;
  return {items.begin(), items.begin() + number_in(handle)};
}

}  // namespace

void forget_elements(ir::Bundle<StageValue>& value) {
  for (StageValue& item : value.items) {
    if (item.provenance && item.provenance->elements)
      item.provenance = std::make_shared<ops::Provenance>(ops::Provenance{item.provenance->dims, {}});
  }
}

void sequence_to_handle(ir::Bundle<StageValue>& value) {
  if (value.kind != ir::BundleKind::sequence) return;
  forget_elements(value);
  value = handle_of(std::make_shared<std::vector<StageValue>>(std::move(value.items)));
}

void handle_to_sequence(ir::Bundle<StageValue>& value) {
  if (value.kind == ir::BundleKind::handle) value = ir::Bundle<StageValue>::sequence(items_of(value));
}

ir::Bundle<StageValue> serve_handle(ops::Break::Request request, StageValues operands, const std::string& label) {
  using enum ops::Break::Request;
  if (request == open) return ir::Bundle<StageValue>::sequence(items_of(operands[0]));
  SharedItems items = operands[0].tensor().sequence;
  const std::ptrdiff_t length = number_in(operands[0]);
  const std::ptrdiff_t position = operands[1].kind == ir::BundleKind::none ? length : number_in(operands[1]);
  if (request == at) return (*items)[position];

  // Appending leaves the handles to shorter sequences valid, so it needs no copy.
  if (request == erase || position != std::ssize(*items) || position != length)
    items = std::make_shared<std::vector<StageValue>>(items_of(operands[0]));
  if (request == erase) {
    items->erase(items->begin() + position);
    return handle_of(std::move(items));
  }
  forget_elements(operands[2]);
  const StageValue& added = operands[2].tensor();
  if (length > 0 && items->front().tensor.dtype != added.tensor.dtype) {
    invalid("node {}: a sequence of {} cannot hold {}", quote(label), name(items->front().tensor.dtype),
            name(added.tensor.dtype));
  }
  // A sequence's length may be put in it, and must not keep it alive.
  items->insert(items->begin() + position, StageValue{added.tensor, added.provenance});
  return handle_of(std::move(items));
}

}  // namespace weft::runtime
