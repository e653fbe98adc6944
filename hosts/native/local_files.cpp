#include "native/local_files.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <vector>

#include "native/beside.h"

namespace weft::native {
namespace {

namespace fs = std::filesystem;

class LocalFiles : public onnx::Files {
 public:
  explicit LocalFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  std::string name() const override { return model_path_; }

  Task<onnx::FileRange> open(std::string location) override {
    if (!ranges_.contains(location)) ranges_.emplace(location, add(location));
    co_return ranges_.at(location);
  }

  Task<> read(onnx::FileRange range, std::byte* destination) override {
    select(range.file);
    stream_.clear();
    stream_.seekg(static_cast<std::streamoff>(range.offset));
    stream_.read(reinterpret_cast<char*>(destination), static_cast<std::streamsize>(range.length));
    check_unchanged(range.file);
    if (!stream_) {
      invalid("{} ends before byte {}; the file is cut short, so fetch it again", quote(paths_[range.file].string()),
              range.offset + range.length);
    }
    co_return;
  }

 private:
  fs::path resolve(const std::string& location) const {
    if (location.empty()) return model_path_;
    if (!stays_beside(location)) {
      invalid("the external data {} lies outside the model's folder; keep it beside the model", quote(location));
    }
    return fs::path(model_path_).parent_path() / fs::path(location).lexically_normal();
  }

  onnx::FileRange add(const std::string& location) {
    const fs::path path = resolve(location);
    std::error_code error;
    const uint64_t size = fs::file_size(path, error);
    const std::string cause = error == std::errc::not_supported ? "It is not a regular file" : error.message();
    if (error && location.empty()) invalid("cannot read {}: {}", quote(path.string()), cause);
    if (error) {
      invalid("cannot read the external data {}: {}; put it beside the model", quote(path.string()), cause);
    }
    paths_.push_back(path);
    write_times_.push_back(fs::last_write_time(path, error));
    return {static_cast<onnx::FileId>(paths_.size() - 1), 0, size};
  }

  // A file that was removed is still whole for whoever has it open.
  void check_unchanged(onnx::FileId file) const {
    std::error_code removed;
    if (fs::last_write_time(paths_[file], removed) != write_times_[file] && !removed)
      invalid("{} changed while it was read; try again", quote(paths_[file].string()));
  }

  // One file is open at a time, since a model may have a file for each of thousands of weights.
  void select(onnx::FileId file) {
    if (stream_.is_open() && file == selected_) return;
    stream_ = std::ifstream(paths_.at(file), std::ios::binary);
    if (!stream_) invalid("cannot read {}: {}", quote(paths_[file].string()), std::strerror(errno));
    selected_ = file;
  }

  std::string model_path_;
  std::map<std::string, onnx::FileRange> ranges_;
  std::vector<fs::path> paths_;
  std::vector<fs::file_time_type> write_times_;
  std::ifstream stream_;
  onnx::FileId selected_ = 0;
};

}  // namespace

std::shared_ptr<onnx::Files> local_files(const std::string& model_path) {
  return std::make_shared<LocalFiles>(model_path);
}

}  // namespace weft::native
