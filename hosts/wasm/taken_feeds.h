#pragma once

#include "runtime/session.h"

namespace weft::wasm {

// The core's side of TakenFeeds in js/src/feeds.ts: a call's feeds as they were when it was made.
struct TakenFeeds {
  // Those on the host also stay here, for another attempt on a new device. Throws the error, if there is one.
  runtime::Feeds give();

  runtime::Feeds feeds;
  // The first feed that was refused.
  std::optional<Error> error;
};

}  // namespace weft::wasm
