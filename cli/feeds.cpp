#include "cli/feeds.h"

#include <algorithm>
#include <set>

#include "base/math.h"
#include "cli/describe.h"
#include "cli/io.h"
#include "cli/npy.h"

namespace weft::cli {
namespace {

using Dims = std::map<std::string, int64_t>;

void check_names(const std::vector<onnx::ValueInfo>& inputs, const Options& options) {
  std::set<std::string> input_names, dim_names;
  for (const onnx::ValueInfo& input : inputs) {
    input_names.insert(input.name);
    if (!input.shape) continue;
    for (const onnx::Dimension& dimension : *input.shape) dim_names.insert(dimension.name);
  }
  dim_names.erase("");
  const auto check = [](const std::string& name, const std::set<std::string>& known, std::string_view what) {
    if (known.contains(name)) return;
    bad_usage("the model has no {} {}; it has {}", what, quote(name),
              known.empty() ? "none" : join(known, ", ", quote));
  };
  for (const auto& [name, path] : options.inputs) check(name, input_names, "input");
  for (const auto& [name, extent] : options.dims) check(name, dim_names, "free dimension");
}

ir::HostTensor read_input(const onnx::ValueInfo& input, const std::string& path) {
  const ir::HostTensor tensor = read_npy(path);
  return input.dtype && npy_dtype(*input.dtype) == tensor.dtype() ? converted(tensor, *input.dtype) : tensor;
}

void learn_dims(const onnx::ValueInfo& input, const ir::Extents& shape, Dims& dims) {
  if (!input.shape || input.shape->size() != shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (const std::string& name = (*input.shape)[axis].name; !name.empty()) dims.emplace(name, shape[axis]);
  }
}

ir::Extents choose_shape(const std::vector<onnx::Dimension>& declared, Dims& dims) {
  ir::Extents shape;
  for (const auto& [size, name] : declared) {
    if (size < 0 && !name.empty() && dims.emplace(name, 1).second) {
      note("Taking {0} to be 1; set it with --dim {0}=N", printable(name));
    }
    shape.push_back(size >= 0 ? size : name.empty() ? 1 : dims.at(name));
  }
  return shape;
}

// Floats are spread over [-1, 1). All else is 1, which makes sense as a mask, an index or a size.
ir::HostTensor generate_input(const onnx::ValueInfo& input, Dims& dims) {
  if (!input.dtype || !input.shape) {
    bad_usage("the input {} is declared only as {}; give it with --input", quote(input.name), describe(input));
  }
  const ir::Extents shape = choose_shape(*input.shape, dims);
  if (ir::element_count(shape) > INT32_MAX) {
    unsupported("the input {} would be {}, over the limit of 2^31 elements; use smaller sizes", quote(input.name),
                ir::describe(*input.dtype, shape));
  }
  ir::HostTensor tensor(*input.dtype, shape);
  const bool random = ir::is_float(tensor.dtype());
  const uint64_t seed = mix_all(0, input.name);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.set_real(i, random ? static_cast<double>(mix(seed, i) >> 40U) * 0x1p-23 - 1 : 1);
  }
  note("Generated the input {}: {}, {}", quote(input.name), ir::describe(tensor.dtype(), tensor.shape()),
       random ? "random" : "all ones");
  return tensor;
}

runtime::Datum as_declared(const onnx::ValueInfo& input, const ir::HostTensor& tensor) {
  runtime::Datum datum{runtime::Tensor(tensor)};
  datum.kind = input.kind;
  return datum;
}

}  // namespace

runtime::Feeds make_feeds(const std::vector<onnx::ValueInfo>& inputs, const Options& options) {
  check_names(inputs, options);
  runtime::Feeds feeds;
  Dims dims = options.dims;
  for (const onnx::ValueInfo& input : inputs) {
    if (!options.inputs.contains(input.name)) continue;
    const ir::HostTensor tensor = read_input(input, options.inputs.at(input.name));
    learn_dims(input, tensor.shape(), dims);
    feeds[input.name] = as_declared(input, tensor);
  }
  for (const onnx::ValueInfo& input : inputs) {
    if (feeds.contains(input.name)) continue;
    feeds[input.name] = input.optional ? runtime::Datum() : as_declared(input, generate_input(input, dims));
  }
  return feeds;
}

}  // namespace weft::cli
