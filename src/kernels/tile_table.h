#pragma once

#include <string_view>

#include "ir/target.h"

namespace weft::kernels {

// Reads text in the form of tile_table.inc, which is also what empty text stands for. Gives the class that is named
// like the vendor, or else the first.
ir::TileTable read_tile_table(std::string_view text, std::string_view vendor);

}  // namespace weft::kernels
