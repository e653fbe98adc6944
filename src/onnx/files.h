#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/task.h"

namespace weft::onnx {

using FileId = uint32_t;

struct FileRange {
  FileId file = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};

// Planning waits for some bytes, which are worth a request of their own. Weights can wait for the file's download.
enum class Urgency : uint8_t { at_once, in_turn };

// A model's bytes, wherever the host keeps them.
class Files {
 public:
  virtual ~Files() = default;
  // How errors refer to the model: its path or URL.
  virtual std::string name() const = 0;
  // The whole of a file: the model itself for "", else external data at that location beside it.
  virtual Task<FileRange> open(std::string location) = 0;
  virtual Task<> read(FileRange range, std::byte* destination) = 0;
  // Says which ranges will be read next, in order. Where each read has a delay, a host can start several at once.
  virtual void foresee(std::span<const FileRange> /*ranges*/, Urgency /*urgency*/) {}
  // Says that only these ranges will be read from now on, each once. A host can let go of a download as it is read.
  virtual void keep_only(std::span<const FileRange> /*ranges*/) {}
  // The host's own handle for the files, if it can move their bytes to the GPU without the core.
  virtual std::optional<uint32_t> handle() const { return std::nullopt; }
};

}  // namespace weft::onnx
