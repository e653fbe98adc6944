#pragma once

#include <cstdint>

namespace weft::native {

// The bytes that this process can still take, or 0 where the system does not say.
uint64_t free_memory();

}  // namespace weft::native
