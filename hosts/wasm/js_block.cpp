#include "js_block.h"

#include "abi.h"

namespace weft::wasm {
namespace js {

// Gives 0 if there is no memory.
uint32_t WEFT_IMPORT(create_block)(double size);
void WEFT_IMPORT(free_block)(uint32_t block);
// These two use the device of the current call.
void WEFT_IMPORT(write_block)(uint32_t block, double offset, const runtime::BufferRange* to);
void WEFT_IMPORT(read_block)(uint32_t block, double offset, const runtime::BufferRange* from, Signal* done);
void WEFT_IMPORT(output_block)(size_t index, ir::DType dtype, const int64_t* shape, size_t rank, uint32_t block);

}  // namespace js
namespace {

class JsBlock final : public runtime::OuterBlock {
 public:
  explicit JsBlock(uint32_t id) : id_(id) {}
  JsBlock(const JsBlock&) = delete;
  JsBlock& operator=(const JsBlock&) = delete;
  ~JsBlock() override { js::free_block(id_); }

  uint32_t id() const { return id_; }

  void write_to(runtime::BufferRange range, uint64_t offset) const override {
    js::write_block(id_, static_cast<double>(offset), &range);
  }

  Task<> read_from(runtime::BufferRange range, uint64_t offset) override {
    Signal done;
    js::read_block(id_, static_cast<double>(offset), &range, &done);
    co_await done;
  }

 private:
  uint32_t id_;
};

}  // namespace

std::shared_ptr<runtime::OuterBlock> allocate_block(uint64_t size) {
  const uint32_t id = js::create_block(static_cast<double>(size));
  if (id == 0) unsupported("a result of {} does not fit in host memory; use smaller inputs", format_bytes(size));
  return adopt_block(id);
}

std::shared_ptr<runtime::OuterBlock> adopt_block(uint32_t id) { return std::make_shared<JsBlock>(id); }

void report_block(size_t index, const runtime::Tensor& tensor) {
  js::output_block(index, tensor.dtype, tensor.shape.data(), tensor.shape.size(),
                   static_cast<const JsBlock&>(*tensor.outer).id());
}

}  // namespace weft::wasm
