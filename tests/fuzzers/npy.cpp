#include "cli/npy.h"

#include "refusal.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  return weft::fuzz::allowing_refusal([&] { weft::cli::parse_npy({data, size}); });
}
