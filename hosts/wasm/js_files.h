#pragma once

#include "onnx/files.h"

namespace weft::wasm {

// The core's side of ModelFiles in js/src/files.
class JsFiles final : public onnx::Files {
 public:
  JsFiles(uint32_t id, std::string name) : id_(id), name_(std::move(name)) {}
  JsFiles(const JsFiles&) = delete;
  JsFiles& operator=(const JsFiles&) = delete;
  ~JsFiles() override;

  std::optional<uint32_t> handle() const override { return id_; }
  std::string name() const override { return name_; }
  Task<onnx::FileRange> open(std::string location) override;
  Task<> read(onnx::FileRange range, std::byte* destination) override;
  void foresee(std::span<const onnx::FileRange> ranges, onnx::Urgency urgency) override;
  void keep_only(std::span<const onnx::FileRange> ranges) override;

 private:
  uint32_t id_;
  std::string name_;
};

}  // namespace weft::wasm
