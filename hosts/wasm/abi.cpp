#include "abi.h"

#include <cstdlib>

namespace weft::wasm {

void* WEFT_EXPORT(weft_allocate)(size_t size) { return std::malloc(size); }

void WEFT_EXPORT(weft_free)(void* memory) { std::free(memory); }

void WEFT_EXPORT(weft_finish)(Signal* signal, int error_kind, const char* message) {
  if (error_kind == kNoError) return signal->finish();
  signal->finish(Error(static_cast<ErrorKind>(error_kind), message));
}

}  // namespace weft::wasm
