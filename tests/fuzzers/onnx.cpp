// Reads any bytes as a model, and as each kind of value that a test case can hold.
#include "onnx/memory_files.h"
#include "onnx/model.h"
#include "refusal.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  using namespace weft;
  for (const ir::BundleKind kind : {ir::BundleKind::tensor, ir::BundleKind::sequence}) {
    fuzz::allowing_refusal([&] { onnx::parse_value({data, size}, {.kind = kind, .optional = size % 2 == 1}); });
  }
  return fuzz::allowing_refusal([&] {
    onnx::MemoryFiles files({data, data + size});
    files.add("weights", std::vector<std::byte>(600));
    onnx::read_model(files).wait();
  });
}
