#pragma once

#include "kir/module.h"

namespace weft::kir {

// Cuts the module's last function, which returns four words, in two after its reads of memory. Arithmetic on a word
// waits for the word, so this lets a kernel do other work while the reads are in flight.
//
// The function then returns a vec4u, and `second`, which takes its parameters and then that vector, returns what it
// did. If the reads give more than four words, all the work stays in the first. Says whether `second` needs the
// parameters.
bool split_after_reads(Module& module, std::string second);

}  // namespace weft::kir
