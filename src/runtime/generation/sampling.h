#pragma once

#include <cstdint>
#include <optional>

namespace weft::runtime {

// How a token is chosen from the logits: the penalty, then the temperature, then top-k, then top-p.
struct Sampling {
  // 0 takes the likeliest. That is the default unless top-k or top-p is given, and then it is 1.
  std::optional<double> temperature;
  int64_t top_k = 0;  // 0 keeps all.
  double top_p = 1;
  double repetition_penalty = 1;

  bool filters() const { return top_k > 0 || top_p < 1; }
  bool penalizes() const { return repetition_penalty != 1; }
  double actual_temperature() const { return temperature.value_or(filters() ? 1 : 0); }
};

}  // namespace weft::runtime
