#pragma once

#include "runtime/session.h"

namespace weft::assessor {

// For each cache input of a decoder, the output that is fed back to it.
using Caches = std::map<std::string, std::string>;

// Stands for the application: it calls a session, and holds the feeds from one call to the next.
class Caller {
 public:
  virtual ~Caller() = default;
  // Replaces the feeds of these names.
  virtual void feed(runtime::Feeds feeds) = 0;
  // Gives the milliseconds of one run. Caches stay on the GPU and replace those fed; other outputs come to the host.
  virtual Task<double> run() = 0;
};

// The session outlives its caller.
using MakeCaller = std::function<std::unique_ptr<Caller>(runtime::Session&, const Caches&)>;

std::unique_ptr<Caller> direct_caller(runtime::Session& session, Caches caches);

}  // namespace weft::assessor
