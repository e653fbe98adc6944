#include "native/free_memory.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace weft::native {
namespace {

// The number after the word `key`, or else at the start of the file. 0 if there is none.
uint64_t number_in(const char* path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) continue;
  uint64_t number = 0;
  return file >> number ? number : 0;
}

}  // namespace

uint64_t free_memory() {
  uint64_t bytes = 1024 * number_in("/proc/meminfo", "MemAvailable:");
  const auto keep_within = [&](uint64_t limit, uint64_t used) {
    if (limit > used) bytes = std::min(bytes, limit - used);
  };
  // A container's limit, in each version of control groups.
  keep_within(number_in("/sys/fs/cgroup/memory.max"), number_in("/sys/fs/cgroup/memory.stat", "anon"));
  keep_within(number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
              number_in("/sys/fs/cgroup/memory/memory.stat", "total_rss"));
  return bytes;
}

}  // namespace weft::native
