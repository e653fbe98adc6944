#include "assessor/reading/strip.h"

#include <algorithm>
#include <charconv>

#include "onnx/parts.h"
#include "onnx/proto.h"
#include "onnx/tensors.h"

namespace weft::assessor {
namespace {

using onnx::Field;
using onnx::Message;
using onnx::Part;
using onnx::Proto;
using onnx::StringStringEntryProto;
using onnx::TensorProto;

constexpr uint32_t kModelMetadata = 14;
constexpr std::string_view kDownloadKey = "weft.download_bytes";

// Documentation, metadata, value_info and training_info.
bool is_dropped(Part part, uint32_t field) {
  constexpr std::pair<Part, uint32_t> kDropped[] = {{Part::model, 6},   {Part::model, kModelMetadata},
                                                    {Part::model, 20},  {Part::graph, 10},
                                                    {Part::graph, 13},  {Part::graph, 16},
                                                    {Part::node, 6},    {Part::node, 9},
                                                    {Part::tensor, 12}, {Part::tensor, 16}};
  return std::ranges::count(kDropped, std::pair(part, field)) > 0;
}

uint64_t recorded_download(const Message& model) {
  uint64_t bytes = 0;
  for (const Field& field : model) {
    if (field.number != kModelMetadata || field.message().text(StringStringEntryProto::key) != kDownloadKey) continue;
    const std::string value = field.message().text(StringStringEntryProto::value);
    std::from_chars(value.data(), value.data() + value.size(), bytes);
  }
  return bytes;
}

class Stripper {
 public:
  Stripper(const std::string& file_name, const std::map<Place, Bytes>& embedded)
      : file_name_(file_name), embedded_(embedded) {}

  Proto rewrite(const Message& message, Part part, size_t depth) {
    if (depth > 4 * onnx::kMaxNesting + 4) unsupported("subgraphs are nested more than {} deep", onnx::kMaxNesting);
    const Bytes* content = part == Part::tensor ? note_external(message) : nullptr;
    // The file's own data_location may follow the data, and would override the one that refer_to writes.
    const bool is_inline =
        part == Part::tensor && (content != nullptr || message.integer(TensorProto::data_location) != 1);
    Proto out;
    for (const Field& field : message) {
      const Part inner = onnx::part_in(part, field);
      const bool locates = field.number == TensorProto::external_data || field.number == TensorProto::data_location;
      if (is_dropped(part, field.number) || (is_inline && locates)) continue;
      if (inner == Part::payload && field.payload.length > onnx::kMaxConstantBytes) {
        refer_to(field.payload, out);
      } else if (inner == Part::payload || inner == Part::other) {
        out.raw(field.number, field.payload.bytes(), field.type);
      } else {
        out.message(field.number, rewrite(field.payload, inner, depth + 1));
      }
    }
    if (content != nullptr) out.raw(TensorProto::raw_data, *content);
    return out;
  }

  std::map<Place, onnx::Weight> external;

 private:
  // Gives the bytes to embed, if any.
  const Bytes* note_external(const Message& tensor) {
    if (tensor.integer(TensorProto::data_location) != 1) return nullptr;
    const auto weight = std::get<onnx::Weight>(onnx::parse_stored_tensor(tensor));
    const Place place{weight.location, weight.offset};
    if (ir::element_count(weight.shape) == 0) return nullptr;
    external.emplace(place, weight);
    const auto found = embedded_.find(place);
    const uint64_t size = ir::byte_size(weight.dtype, ir::element_count(weight.shape));
    return found != embedded_.end() && found->second.size() == size ? &found->second : nullptr;
  }

  void refer_to(const Message& payload, Proto& out) const {
    out.message(TensorProto::external_data, onnx::entry_proto("location", file_name_))
        .message(TensorProto::external_data, onnx::entry_proto("offset", std::to_string(payload.offset)))
        .message(TensorProto::external_data, onnx::entry_proto("length", std::to_string(payload.length)))
        .integer(TensorProto::data_location, 1);
  }

  const std::string& file_name_;
  const std::map<Place, Bytes>& embedded_;
};

}  // namespace

Stripped strip(const Message& model, const std::string& file_name, const std::map<Place, Bytes>& embedded) {
  Stripper stripper(file_name, embedded);
  Proto copy = stripper.rewrite(model, Part::model, 0);
  Stripped result{{}, std::move(stripper.external), recorded_download(model)};
  if (result.download_bytes == 0) {
    std::map<std::string, uint64_t> file_sizes;
    for (const auto& [place, weight] : result.external) {
      uint64_t& size = file_sizes[weight.location];
      size = std::max(size, weight.offset + ir::byte_size(weight.dtype, ir::element_count(weight.shape)));
    }
    result.download_bytes = model.length;
    for (const auto& [location, size] : file_sizes) result.download_bytes += size;
  }
  result.bytes =
      copy.message(kModelMetadata, onnx::entry_proto(kDownloadKey, std::to_string(result.download_bytes))).bytes();
  return result;
}

}  // namespace weft::assessor
