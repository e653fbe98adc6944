#pragma once

#include "assessor/reading/range_reader.h"

namespace weft::native {

// Reads an http(s) URL or hf:owner/name/path through the program weft-fetch.
std::shared_ptr<assessor::RangeReader> remote_ranges(const std::string& fetch_program, const std::string& location);

}  // namespace weft::native
