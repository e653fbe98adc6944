#include "onnx/skim.h"

#include <algorithm>
#include <string_view>

#include "onnx/model.h"
#include "onnx/parts.h"
#include "onnx/windows.h"

namespace weft::onnx {
namespace {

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
  Skimmer(uint64_t length, Supply supply) : length_(length), supply_(std::move(supply)) { bytes_.runs.emplace_back(); }

  Task<SparseBytes> run() {
    struct Open {
      Part part;
      uint64_t end;
    };
    co_await load_until(kHeadBytes);
    reject_other_formats(bytes_.from(0));
    std::vector<Open> open = {{Part::model, length_}};
    bool has_graph = false;
    for (uint64_t position = 0; position < length_;) {
      while (position == open.back().end) open.pop_back();
      co_await load_until(position + kMaxFieldHeader);
      const Field field = read_field(bytes_, position);
      const uint64_t end = field.payload.end();
      if (end > open.back().end) {
        if (open.size() > 1 || (field.number != ModelProto::graph && !has_graph)) damaged(position);
        invalid("the file is truncated: it has {} of at least {} bytes; download it again", length_, end);
      }
      has_graph = has_graph || (open.size() == 1 && field.number == ModelProto::graph);
      // Exporters write fields in order, so a graph's inputs follow all its tensors.
      if (open.back().part == Part::graph && field.number == GraphProto::input) likely_end_ = open.back().end;
      const Part part = field.payload.length > kMaxConstantBytes ? part_in(open.back().part, field) : Part::other;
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
  static constexpr uint64_t kHeadBytes = 1 << 10;
  static constexpr uint64_t kMaxRun = 1 << 30;

  Task<> load_until(uint64_t end) {
    end = std::min(end, length_);
    SparseBytes::Run& run = bytes_.runs.back();
    while (run.end() < end) {
      if (end - run.offset > kMaxRun) {
        unsupported("the graph takes over {} without its weights; save tensors as raw data", format_bytes(kMaxRun));
      }
      const Wanted wanted{run.end(), end, likely_end_, weights_};
      const std::vector<std::byte> more = co_await supply_(wanted);
      expect(!more.empty(), "a supply to give bytes");
      run.bytes.insert(run.bytes.end(), more.begin(), more.end());
    }
  }

  void skip(const Message& payload) {
    weights_.push_back(payload);
    SparseBytes::Run& run = bytes_.runs.back();
    if (payload.end() <= run.end()) return;
    run.bytes.resize(static_cast<size_t>(payload.offset - run.offset));
    run.bytes.shrink_to_fit();
    bytes_.runs.push_back({payload.end(), {}});
  }

  uint64_t length_;
  Supply supply_;
  SparseBytes bytes_;
  std::vector<Message> weights_;
  uint64_t likely_end_ = 0;
};

// Reads are small after a weight, since the next one is likely near, and grow while no weight comes. A few guesses at
// later headers go with them, so that the skim outruns a download.
std::vector<FileRange> choose_reads(FileRange model, const Wanted& wanted) {
  // A download fetches no more than the last ahead of its turn.
  constexpr uint64_t kFirstWindow = 16 << 10, kLastWindow = 256 << 10;
  constexpr size_t kMostGuesses = 4, kMostSteps = 16;
  std::vector<FileRange> reads;
  uint64_t covered = 0;
  const auto add = [&](uint64_t start, uint64_t end) {
    covered = std::min(end, model.length);
    reads.push_back({model.file, model.offset + start, covered - start});
  };
  uint64_t header = wanted.weights.empty() ? 0 : wanted.weights.back().end();
  add(wanted.start, std::max(wanted.end, wanted.start + std::min(wanted.start - header + kFirstWindow, kLastWindow)));

  if (wanted.start != header) return reads;
  const WeightPattern pattern(wanted.weights);
  if (pattern.length() == 0) return reads;
  for (size_t step = 0; step < kMostSteps && reads.size() <= kMostGuesses; ++step) {
    header += pattern.gap(step) + pattern.size(step);
    if (header >= model.length) break;
    if (header + 2 * kHeaderSlack > covered) add(header - kHeaderSlack, header + kFirstWindow);
  }
  return reads;
}

Task<std::vector<std::byte>> supply_from(Files& files, FileRange model, Windows& windows, const Wanted& wanted) {
  if (std::vector<std::byte> held = windows.take(wanted.start); !held.empty()) co_return held;
  const std::vector<FileRange> reads = choose_reads(model, wanted);
  files.foresee(reads, Urgency::at_once);
  for (const FileRange& read : reads) {
    std::vector<std::byte> bytes(static_cast<size_t>(read.length));
    co_await files.read(read, bytes.data());
    windows.add(read.offset - model.offset, std::move(bytes));
  }
  co_return windows.take(wanted.start);
}

}  // namespace

Task<SparseBytes> skim(uint64_t length, Supply supply) {
  Skimmer skimmer(length, std::move(supply));
  co_return co_await skimmer.run();
}

Task<SparseBytes> skim(Files& files, FileRange model) {
  Windows windows;
  const Supply supply = [&](const Wanted& wanted) { return supply_from(files, model, windows, wanted); };
  co_return co_await skim(model.length, supply);
}

}  // namespace weft::onnx
