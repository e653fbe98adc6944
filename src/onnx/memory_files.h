#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "onnx/files.h"

namespace weft::onnx {

// A model, and any external data, held in memory.
class MemoryFiles : public Files {
 public:
  MemoryFiles() = default;
  explicit MemoryFiles(std::vector<std::byte> model) { add("", std::move(model)); }
  MemoryFiles(std::vector<std::byte> model, std::string name) : name_(std::move(name)) { add("", std::move(model)); }

  void add(std::string location, std::vector<std::byte> bytes) {
    borrow(std::move(location), owned_.emplace_back(std::move(bytes)));
  }
  // The bytes must outlive their last read.
  void borrow(std::string location, std::span<const std::byte> bytes) {
    files_.push_back({std::move(location), bytes});
  }

  std::span<const std::byte> bytes(FileRange range) const {
    const std::span<const std::byte> file = files_.at(range.file).bytes;
    if (range.offset > file.size() || range.length > file.size() - range.offset) {
      invalid("the data of {} ends early; provide the whole file", name_);
    }
    return file.subspan(static_cast<size_t>(range.offset), static_cast<size_t>(range.length));
  }

  std::string name() const override { return name_; }

  Task<FileRange> open(std::string location) override {
    for (FileId id = 0; id < files_.size(); ++id) {
      if (files_[id].location == location) co_return FileRange{id, 0, files_[id].bytes.size()};
    }
    invalid("{} keeps its weights in {}; provide that file with it", name_, quote(location));
  }

  Task<> read(FileRange range, std::byte* destination) override {
    std::ranges::copy(bytes(range), destination);
    co_return;
  }

 private:
  struct File {
    std::string location;
    std::span<const std::byte> bytes;
  };

  std::string name_ = "the model in memory";
  std::vector<std::vector<std::byte>> owned_;
  std::vector<File> files_;
};

}  // namespace weft::onnx
