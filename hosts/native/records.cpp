#include "native/records.h"

#include <fstream>
#include <random>

#include "native/cache_folder.h"

namespace weft::native {
namespace {

std::filesystem::path record_path(const std::string& name) {
  return std::filesystem::path(environment("WEFT_TUNING", (cache_folder() / "tuning").string())) / name;
}

}  // namespace

std::string read_record(const std::string& name) {
  std::string text;
  std::getline(std::ifstream(record_path(name)), text, '\0');
  return text;
}

// Another process may be reading or writing it, so the file is replaced whole.
void write_record(const std::string& name, const std::string& text) {
  const std::filesystem::path draft = record_path(name + "." + std::to_string(std::random_device()()));
  std::error_code ignored;
  std::filesystem::create_directories(draft.parent_path(), ignored);
  const bool is_written = (std::ofstream(draft) << text).flush().good();
  if (is_written) std::filesystem::rename(draft, record_path(name), ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace weft::native
