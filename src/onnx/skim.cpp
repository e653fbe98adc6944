#include "onnx/skim.h"

#include <algorithm>
#include <string_view>

#include "onnx/model.h"
#include "onnx/schema.h"

namespace weft::onnx {
namespace {

// The messages on the way from the top of the file to a tensor's bytes.
enum class Part : uint8_t { model, function, graph, node, attribute, tensor, payload, other };

struct Nesting {
  Part outer;
  uint32_t field;
  Part inner;
};

constexpr Nesting kNestings[] = {
    {Part::model, ModelProto::graph, Part::graph},           {Part::model, ModelProto::functions, Part::function},
    {Part::function, FunctionProto::node, Part::node},       {Part::graph, GraphProto::node, Part::node},
    {Part::graph, GraphProto::initializer, Part::tensor},    {Part::node, NodeProto::attribute, Part::attribute},
    {Part::attribute, AttributeProto::t, Part::tensor},      {Part::attribute, AttributeProto::g, Part::graph},
    {Part::tensor, TensorProto::raw_data, Part::payload},    {Part::tensor, TensorProto::float_data, Part::payload},
    {Part::tensor, TensorProto::double_data, Part::payload},
};

Part part_in(Part outer, const Field& field) {
  if (field.type != WireType::delimited || field.payload.length <= kMaxConstantBytes) return Part::other;
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.field == field.number) return nesting.inner;
  }
  return Part::other;
}

void reject_other_formats(std::span<const std::byte> head) {
  if (head.empty()) invalid("the file is empty; download or export it again");
  const std::string_view text(reinterpret_cast<const char*>(head.data()), head.size());
  const auto has = [&](size_t at, std::string_view mark) {
    return text.size() > at && text.substr(at).starts_with(mark);
  };
  const auto reject = [](std::string_view what, std::string_view remedy) {
    invalid("this is {}, not an ONNX model; {}", what, remedy);
  };
  const size_t first_letter = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (has(0, "version https://git-lfs")) reject("a Git LFS pointer", "fetch the real file with `git lfs pull`");
  if (has(4, "ORTM")) reject("an .ort file", "use the .onnx file that it was converted from");
  if (has(5, std::string_view("\0\0\0{", 4))) reject("a safetensors file", "export the model to ONNX");
  if (has(0, "GGUF")) reject("a GGUF file", "export the model to ONNX");
  if (has(0, "PK\x03\x04")) reject("a zip archive or PyTorch checkpoint", "unpack it, or export the model to ONNX");
  if (has(first_letter, "<!") || has(first_letter, "<html") || has(first_letter, "<?xml")) {
    reject("an HTML or XML page", "check that the address leads to the file itself");
  }
  if (has(0, "{")) reject("JSON text", "check that the address leads to the model itself");
}

class Skimmer {
 public:
  Skimmer(Files& files, FileRange model) : files_(files), model_(model) { bytes_.runs.emplace_back(); }

  Task<SparseBytes> run() {
    struct Open {
      Part part;
      uint64_t end;
    };
    co_await load_until(kFirstWindow);
    reject_other_formats(bytes_.from(0));
    std::vector<Open> open = {{Part::model, model_.length}};
    for (uint64_t position = 0; position < model_.length;) {
      while (position == open.back().end) open.pop_back();
      co_await load_until(position + kMaxFieldHeader);
      const Field field = read_field(bytes_, position);
      const uint64_t end = field.payload.end();
      if (end > open.back().end) {
        if (open.size() > 1 || field.number != ModelProto::graph) damaged(position);
        invalid("the file is truncated: it has {} of at least {} bytes; download it again", model_.length, end);
      }
      const Part part = part_in(open.back().part, field);
      if (part == Part::payload) {
        skip(field.payload);
      } else if (part == Part::other) {
        co_await load_until(end);
      } else {
        if (open.size() > 4 * kMaxNesting) unsupported("subgraphs are nested more than {} deep", kMaxNesting);
        open.push_back({part, end});
      }
      position = part == Part::payload || part == Part::other ? end : field.payload.offset;
    }
    co_return std::move(bytes_);
  }

 private:
  // Reads are small after a weight, since the next one is likely near, and grow while no weight comes.
  static constexpr uint64_t kFirstWindow = 16 << 10;
  static constexpr uint64_t kLastWindow = 1 << 20;
  static constexpr uint64_t kMaxRun = 1 << 30;

  Task<> load_until(uint64_t end) {
    SparseBytes::Run& run = bytes_.runs.back();
    const uint64_t start = run.end();
    if (std::min(end, model_.length) <= start) co_return;
    end = std::min(std::max(end, start + window_), model_.length);
    window_ = std::min(2 * window_, kLastWindow);
    if (end - run.offset > kMaxRun) {
      unsupported("the graph takes over {} without its weights; save tensors as raw data", format_bytes(kMaxRun));
    }
    run.bytes.resize(static_cast<size_t>(end - run.offset));
    const FileRange range{model_.file, model_.offset + start, end - start};
    co_await files_.read(range, run.bytes.data() + (start - run.offset));
  }

  void skip(const Message& payload) {
    SparseBytes::Run& run = bytes_.runs.back();
    if (payload.end() <= run.end()) return;
    run.bytes.resize(static_cast<size_t>(payload.offset - run.offset));
    run.bytes.shrink_to_fit();
    bytes_.runs.push_back({payload.end(), {}});
    window_ = kFirstWindow;
  }

  Files& files_;
  FileRange model_;
  SparseBytes bytes_;
  uint64_t window_ = kFirstWindow;
};

}  // namespace

Task<SparseBytes> skim(Files& files, FileRange model) {
  Skimmer skimmer(files, model);
  co_return co_await skimmer.run();
}

}  // namespace weft::onnx
