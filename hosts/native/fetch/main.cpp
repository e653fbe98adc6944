// weft-fetch LOCATION: downloads an http(s) URL or hf:owner/name[@revision]/path into the cache, and prints its path.
// weft-fetch LOCATION NAME does the same for a file beside that one, and keeps the two side by side in the cache.
// weft-fetch --check LOCATION fails, and forgets those files, if they have turned out to be of different revisions.
// weft-fetch --ranges LOCATION MOST_BYTES reads parts of those files, as ranges.h describes.
// It is a program of its own so that both hosts can call it, and so that weft itself does not need libcurl.

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "native/fetch/cache.h"
#include "native/fetch/ranges.h"

int main(int argc, char** argv) {
  using namespace weft::fetch;
  if (argc == 4 && std::string_view(argv[1]) == "--ranges") {
    serve_ranges(argv[2], std::strtoull(argv[3], nullptr, 10));
    return 0;
  }
  if (argc != 2 && argc != 3) {
    std::fputs("usage: weft-fetch URL|hf:owner/name[@revision]/path [NEIGHBOUR]\n", stderr);
    return 2;
  }
  try {
    const bool checks = argc == 3 && std::string_view(argv[1]) == "--check";
    CachedModel model(Address::parse(argv[checks ? 2 : 1]));
    std::puts((checks ? model.check() : argc == 3 ? model.fetch_beside(argv[2]) : model.fetch()).c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-fetch: %s: %s\n", argv[argc - 1], error.what());
    return 2;
  }
}
