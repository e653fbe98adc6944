#pragma once

#include <filesystem>
#include <string>

namespace weft::fetch {

struct Request {
  std::string url;
  std::string bearer_token;  // Sent to the URL's own host only; may be empty.
  std::filesystem::path destination;
};

// Creates the destination only once it is complete. An interrupted download resumes, in this call or a later one.
// Shows progress on standard error, and throws std::runtime_error on failure.
void download(const Request& request);

}  // namespace weft::fetch
