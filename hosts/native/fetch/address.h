#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "native/cache_folder.h"

namespace weft::fetch {

// Where a file is on a server.
struct Address {
  // From an http(s) URL or hf:owner/name[@revision]/path.
  static Address parse(std::string_view location);

  // Fails if `name` leads out of this file's folder.
  Address beside(const std::filesystem::path& name) const;
  // The same file at a commit of the hub's. Unchanged if there is no commit, or this is no address on a hub.
  Address at(const std::string& commit) const;
  // The hub's description of this revision of the repository, which lists its files.
  Address listing() const;
  // The page of the hub's repository, or "".
  std::string repository() const;
  // The end of the path, with only plain characters.
  std::string file_name() const;

  std::string url;
  std::string bearer_token{};  // Sent to the URL's own host only; may be empty.
  bool takes_token = false;
};

using native::environment;

}  // namespace weft::fetch
