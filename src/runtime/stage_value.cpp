#include "runtime/stage_value.h"

#include <set>

namespace weft::runtime {

ops::Arguments arguments_of(const StageValues& values) {
  ops::Arguments arguments;
  arguments.reserve(values.size());
  for (const ir::Bundle<StageValue>& bundle : values) {
    arguments.push_back(bundle.map([](const StageValue& item) {
      const Tensor& tensor = item.tensor;
      return ops::Argument{tensor.dtype, &tensor.shape, tensor.host ? &*tensor.host : nullptr, item.provenance.get(),
                           item.bounds};
    }));
  }
  return arguments;
}

StageValues example_of(const ops::Arguments& arguments, const ops::Signature* like) {
  constexpr int64_t kFewElements = 64, kMostIndices = 1 << 18;
  const std::set<uint32_t> probed = like != nullptr ? like->probed_slots() : std::set<uint32_t>();
  StageValues values;
  uint32_t slot = 0;
  for (const ir::Bundle<ops::Argument>& bundle : arguments) {
    values.push_back(bundle.map([&](const ops::Argument& argument) {
      StageValue value{{argument.dtype, *argument.shape, nullptr}, nullptr, nullptr, argument.bounds};
      if (argument.provenance != nullptr) value.provenance = std::make_shared<ops::Provenance>(*argument.provenance);
      const bool decides = probed.contains(slot++) || (value.provenance && value.provenance->elements);
      if (argument.host != nullptr &&
          (decides || argument.host->size() <= (is_float(argument.dtype) ? kFewElements : kMostIndices)))
        value.tensor.host = argument.host->clone();
      return value;
    }));
  }
  return values;
}

}  // namespace weft::runtime
