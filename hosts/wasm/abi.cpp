#include "abi.h"

#include <cstdlib>
#include <new>

namespace weft::wasm {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::device, "WebAssembly ran out of memory; leave large inputs and outputs on the GPU"};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, format("internal error: {}; please report this with the model", error.what())};
  }
}

void* WEFT_EXPORT(weft_allocate)(size_t size) { return std::malloc(size); }

void WEFT_EXPORT(weft_free)(void* memory) { std::free(memory); }

void WEFT_EXPORT(weft_finish)(Signal* signal, int error_kind, const char* message) {
  if (error_kind == kNoError) return signal->finish();
  signal->finish(Error(static_cast<ErrorKind>(error_kind), message));
}

}  // namespace weft::wasm
