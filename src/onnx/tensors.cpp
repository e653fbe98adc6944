#include "onnx/tensors.h"

#include <algorithm>
#include <charconv>

#include "onnx/schema.h"

namespace weft::onnx {
namespace {

using ir::DType;
using ir::HostTensor;

constexpr uint64_t kMaxSparseBytes = 256 << 20;

DType parse_dtype(int64_t number, const std::string& owner) {
  if (const std::optional<DType> type = ir::dtype_numbered(number)) return *type;
  if (number == 8)
    unsupported("{} holds strings, which a GPU cannot compute with; prepare text outside the model", quote(owner));
  if (number == 14 || number == 15)
    unsupported("{} holds complex numbers; export them as pairs of reals", quote(owner));
  if (number == 27 || number == 28)
    unsupported("{} holds 6-bit floats, which are not implemented; use 8- or 4-bit ones", quote(owner));
  if (number <= 0) invalid("{} has no element type; export the model again", quote(owner));
  unsupported("{} has the unknown element type {}; export the model with an older opset", quote(owner), number);
}

void check_rank(size_t rank, const std::string& owner) {
  if (rank > ir::kMaxRank) unsupported("{} has {} axes, and the limit is {}", quote(owner), rank, ir::kMaxRank);
}

void check_shape(const ir::Extents& shape, const std::string& owner) {
  check_rank(shape.size(), owner);
  try {
    ir::element_count(shape);
  } catch (const Error& error) {
    invalid("in the tensor {}, {}; export the model again", quote(owner), error.what());
  }
}

// Everything but the place of the bytes.
Weight parse_header(const Message& proto) {
  Weight header{.name = proto.text(TensorProto::name), .shape = proto.integers(TensorProto::dims)};
  header.dtype = parse_dtype(proto.integer(TensorProto::data_type), header.name);
  check_shape(header.shape, header.name);
  return header;
}

void check_size(const Weight& header, uint64_t stored_bytes) {
  if (stored_bytes == size_in_bytes(header)) return;
  invalid("the tensor {} is {} and needs {} bytes, but has {}; export the model again", quote(header.name),
          ir::describe(header.dtype, header.shape), size_in_bytes(header), stored_bytes);
}

bool is_external(const Message& proto) { return proto.integer(TensorProto::data_location) == 1; }

// The location without "." steps. Anything that could lead out of the model's folder, on any system or URL, fails.
std::string checked_location(const std::string& location, const std::string& owner) {
  std::vector<std::string> steps;
  bool inside = location.find_first_of(std::string_view(":\0", 2)) == std::string::npos;
  for (size_t start = 0; inside && start <= location.size();) {
    const size_t end = std::min(location.find_first_of("/\\", start), location.size());
    const std::string step = location.substr(start, end - start);
    inside = step != ".." && end > 0;
    if (!step.empty() && step != ".") steps.push_back(step);
    start = end + 1;
  }
  if (!inside || steps.empty()) {
    invalid(
        "the tensor {} is kept in {}, which is not a file inside the model's folder; save its data beside the model",
        quote(owner), quote(location));
  }
  return join(steps, "/");
}

Weight parse_external(const Message& proto, Weight weight) {
  const auto number = [&](const std::string& text) {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value > 1ULL << 62U) {
      invalid("the tensor {} has {} for an offset or length; export the model again", quote(weight.name), quote(text));
    }
    return value;
  };
  for (const Message& entry : proto.messages(TensorProto::external_data)) {
    const std::string key = entry.text(StringStringEntryProto::key);
    const std::string value = entry.text(StringStringEntryProto::value);
    if (key == "location") weight.location = value;
    if (key == "offset") weight.offset = number(value);
    if (key == "length" && number(value) != 0) check_size(weight, number(value));
  }
  weight.location = checked_location(weight.location, weight.name);
  return weight;
}

// The pieces of the file that hold the elements in their raw layout. There are none for varint fields.
std::vector<Message> raw_pieces(const Message& proto, DType type) {
  if (const Message raw = proto.message(TensorProto::raw_data); raw.length > 0) return {raw};
  std::vector<Message> pieces;
  for (const Field& field : proto) {
    if ((type == DType::f32 && field.number == TensorProto::float_data) ||
        (type == DType::f64 && field.number == TensorProto::double_data)) {
      pieces.push_back(field.payload);
    }
  }
  return pieces;
}

HostTensor from_pieces(const Weight& header, const std::vector<Message>& pieces) {
  uint64_t total = 0;
  for (const Message& piece : pieces) total += piece.length;
  check_size(header, total);
  HostTensor tensor = HostTensor::uninitialized(header.dtype, header.shape);
  std::byte* next = tensor.bytes().data();
  for (const Message& piece : pieces) next = std::ranges::copy(piece.bytes(), next).out;
  return tensor;
}

// Each varint holds the bits of one element, or one byte of packed ones.
HostTensor from_varints(const Weight& header, const Message& proto) {
  const bool is_wide_unsigned = header.dtype == DType::u32 || header.dtype == DType::u64;
  const std::vector<int64_t> values = proto.integers(header.dtype == DType::i64 ? TensorProto::int64_data
                                                     : is_wide_unsigned         ? TensorProto::uint64_data
                                                                                : TensorProto::int32_data);
  const uint64_t width = ir::byte_size(header.dtype, 1);
  check_size(header, values.size() * width);
  HostTensor tensor = HostTensor::uninitialized(header.dtype, header.shape);
  std::byte* next = tensor.bytes().data();
  for (const int64_t& value : values) next = std::copy_n(reinterpret_cast<const std::byte*>(&value), width, next);
  return tensor;
}

std::vector<Dimension> parse_shape(const Message& proto, const std::string& owner) {
  std::vector<Dimension> shape;
  for (const Message& dim : proto.messages(TensorShapeProto::dim)) {
    const bool is_fixed = dim.find(TensorShapeProto::dim_value).has_value();
    shape.push_back({is_fixed ? std::max<int64_t>(dim.integer(TensorShapeProto::dim_value), -1) : -1,
                     dim.text(TensorShapeProto::dim_param)});
  }
  check_rank(shape.size(), owner);
  return shape;
}

}  // namespace

uint64_t size_in_bytes(const Weight& weight) { return ir::byte_size(weight.dtype, ir::element_count(weight.shape)); }

HostTensor parse_tensor(const Message& proto) {
  const Weight header = parse_header(proto);
  if (is_external(proto)) {
    unsupported("the tensor {} is in external data, which only dense initializers and constants may be",
                quote(header.name));
  }
  const std::vector<Message> pieces = raw_pieces(proto, header.dtype);
  return pieces.empty() ? from_varints(header, proto) : from_pieces(header, pieces);
}

std::variant<HostTensor, Weight> parse_stored_tensor(const Message& proto) {
  Weight header = parse_header(proto);
  if (is_external(proto)) return parse_external(proto, std::move(header));
  const std::vector<Message> pieces = raw_pieces(proto, header.dtype);
  if (pieces.size() != 1 || pieces[0].length <= kMaxConstantBytes) return parse_tensor(proto);
  check_size(header, pieces[0].length);
  header.offset = pieces[0].offset;
  return header;
}

HostTensor parse_sparse_tensor(const Message& proto) {
  const std::string name = proto.message(SparseTensorProto::values).text(TensorProto::name);
  const HostTensor values = parse_tensor(proto.message(SparseTensorProto::values));
  const ir::Extents shape = proto.integers(SparseTensorProto::dims);
  check_shape(shape, name);
  if (ir::byte_size(values.dtype(), ir::element_count(shape)) > kMaxSparseBytes) {
    unsupported("the sparse tensor {} takes over {} when dense; save it as a dense one", quote(name),
                format_bytes(kMaxSparseBytes));
  }
  HostTensor dense(values.dtype(), shape);
  if (values.size() == 0) return dense;

  // An element has one flat position, or a coordinate on each axis.
  const HostTensor indices = parse_tensor(proto.message(SparseTensorProto::indices));
  const ir::Extents limits = indices.shape().size() == 2 ? shape : ir::Extents{dense.size()};
  const auto reject = [&] {
    invalid("the indices of the sparse tensor {} do not fit it; export the model again", quote(name));
  };
  if (!ir::is_integer(indices.dtype()) || indices.size() != values.size() * std::ssize(limits)) reject();
  for (int64_t element = 0, next = 0; element < values.size(); ++element) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = indices.integer(next++);
      if (index < 0 || index >= limit) reject();
      position = position * limit + index;
    }
    dense.set_bits(position, values.bits(element));
  }
  return dense;
}

ValueInfo parse_value_info(const Message& proto) {
  ValueInfo info{.name = proto.text(ValueInfoProto::name)};
  Message type = proto.message(ValueInfoProto::type);
  const auto unwrap = [&](uint32_t wrapper) {
    const std::optional<Field> field = type.find(wrapper);
    if (field) type = field->message().message(TypeProto::elem_type);
    return field.has_value();
  };
  info.optional = unwrap(TypeProto::optional_type);
  if (unwrap(TypeProto::sequence_type)) info.kind = ir::BundleKind::sequence;
  if (type.length == 0) return info;
  if (!type.find(TypeProto::tensor_type)) {
    unsupported("{} is a map, a sparse tensor or a nested sequence; use tensors or sequences of them",
                quote(info.name));
  }
  const Message tensor = type.message(TypeProto::tensor_type);
  if (const int64_t number = tensor.integer(TypeProto::elem_type); number != 0)
    info.dtype = parse_dtype(number, info.name);
  if (const std::optional<Field> shape = tensor.find(TypeProto::shape))
    info.shape = parse_shape(shape->message(), info.name);
  return info;
}

ir::Bundle<HostTensor> parse_value(std::span<const std::byte> bytes, const ValueInfo& info) {
  SparseBytes file;
  file.runs.push_back({0, {bytes.begin(), bytes.end()}});
  Message proto{&file, 0, bytes.size()};
  const bool is_sequence = info.kind == ir::BundleKind::sequence;
  if (info.optional) {
    const auto content = proto.find(is_sequence ? OptionalProto::sequence_value : OptionalProto::tensor_value);
    if (!content) return {};
    proto = content->message();
  }
  if (!is_sequence) return parse_tensor(proto);
  std::vector<HostTensor> items;
  for (const Message& item : proto.messages(SequenceProto::tensor_values)) items.push_back(parse_tensor(item));
  return ir::Bundle<HostTensor>::sequence(std::move(items));
}

}  // namespace weft::onnx
