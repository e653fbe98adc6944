#pragma once

#include <string>

// Device::load_record and save_record, as files in the user's cache.
namespace weft::native {

std::string read_record(const std::string& name);
void write_record(const std::string& name, const std::string& text);

}  // namespace weft::native
