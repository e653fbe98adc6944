#pragma once

#include <cstdint>
#include <string>

namespace weft::fetch {

// Answers requests for parts of files until standard input ends, over connections that stay open.
// native/remote_ranges.cpp is the other side.
//
//   request   COUNT NAME_LENGTH \n NAME, then COUNT times OFFSET LENGTH \n
//   reply     FILE_SIZE IGNORES_RANGES COUNT \n, then COUNT times LENGTH \n BYTES
//   failure   -1 0 1 \n LENGTH \n MESSAGE
//
// A NAME is that of a file beside the `location`, or empty. A server that ignores ranges may send up to `most_bytes`.
void serve_ranges(const std::string& location, uint64_t most_bytes);

}  // namespace weft::fetch
