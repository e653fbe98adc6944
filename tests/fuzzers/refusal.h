#pragma once

#include <cstdio>
#include <cstdlib>

#include "base/error.h"

namespace weft::fuzz {

// Bad input may be refused. An internal error, or an exception of any other type, is a finding.
template <class Call>
int allowing_refusal(Call call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) {
      std::fprintf(stderr, "%s\n", error.what());
      std::abort();
    }
  }
  return 0;
}

}  // namespace weft::fuzz
