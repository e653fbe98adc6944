#pragma once

#include "native/fetch/download.h"

namespace weft::fetch {

// The cache's folder for one model and the files beside it, which are all of one revision. A hub's commit ensures
// that. Files from any other server are compared with it once the last of them has come.
//
// What is known about them lies in a second folder:
//
//   commit          the hub's, for the model
//   unchecked       the name of the latest download, while the earlier ones await that comparison
//   parts/NAME      an unfinished download
//   versions/NAME   the server's name for the file's version
//   doubtful/NAME   exists if the file may be cut short, which keeps it from being used again
class CachedModel {
 public:
  explicit CachedModel(Address address);

  // These download the file unless it is there, and give its path.
  std::filesystem::path fetch();
  std::filesystem::path fetch_beside(const std::filesystem::path& name);
  // Gives the model's path if the files are of one revision. Otherwise it removes them, and throws.
  std::filesystem::path check();

 private:
  bool has(const std::filesystem::path& name) const;
  void lock() const;
  Address address_of(const std::filesystem::path& name) const;
  Request request_for(const std::filesystem::path& name) const;
  void keep(const std::filesystem::path& name, const Downloaded& downloaded) const;
  bool is_current(const std::filesystem::path& name) const;
  bool settle() const;
  void drop_files() const;

  Address address_;
  std::filesystem::path name_, folder_, records_;
};

}  // namespace weft::fetch
