#pragma once

#include <weft/weft.h>

#include <csignal>

namespace weft::python {

// Python sees Ctrl-C only between its own instructions. While one of these lives, that signal aborts the session's
// call, and is then raised again for Python. Only the main thread may make one.
class AbortOnInterrupt {
 public:
  explicit AbortOnInterrupt(Session& session);
  AbortOnInterrupt(const AbortOnInterrupt&) = delete;
  AbortOnInterrupt& operator=(const AbortOnInterrupt&) = delete;
  ~AbortOnInterrupt();

 private:
  struct sigaction earlier_ = {};
};

}  // namespace weft::python
