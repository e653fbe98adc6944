#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// fn may_attend(batch, first_query, last_query, first_key, last_key) -> bool
//
// It is false only if all the group's scores in that block are hidden, which is to say -1e30 or less. It knows the
// masks that compare positions: causal ones, sliding windows and lengths. Returns whether there is such a mask.
bool define_may_attend(Shader& shader);

}  // namespace weft::kernels
