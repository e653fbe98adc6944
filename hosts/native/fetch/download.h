#pragma once

#include "native/fetch/address.h"

namespace weft::fetch {

struct Request {
  Address address;
  std::filesystem::path partial;  // Gets the bytes.
  std::filesystem::path version;  // Gets the server's name for the version that they belong to, if it has one.
  bool is_onnx = false;
};

struct Downloaded {
  std::string commit;  // If a hub has named one.
  // The reply gave no length and just closed, so the file may be cut short.
  bool is_doubtful = false;
};

// Fills the partial file to its end. An interrupted download resumes, in this call or a later one, if the server
// vouches for the version. Shows progress on standard error, and throws std::runtime_error on failure.
Downloaded download(const Request& request);

// The server's name for its version of the file, or "".
std::string current_version(const Address& address);

}  // namespace weft::fetch
