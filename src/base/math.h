#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace weft {

template <class T>
  requires std::is_integral_v<T>
constexpr T divide_up(T amount, std::type_identity_t<T> unit) {
  return (amount + unit - 1) / unit;
}

template <class T>
  requires std::is_integral_v<T>
constexpr T round_up(T amount, std::type_identity_t<T> unit) {
  return divide_up(amount, unit) * unit;
}

// Folds `value` into a running 64-bit hash.
constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  uint64_t x = (hash ^ (hash >> 29U)) * 0x9e3779b97f4a7c15ULL + value + 0x632be59bd9b4e019ULL;
  x = (x ^ (x >> 32U)) * 0xd6e8feb86659fd93ULL;
  x = (x ^ (x >> 32U)) * 0xd6e8feb86659fd93ULL;
  return x ^ (x >> 32U);
}

// FNV-1a. The standard hash has only 32 bits in wasm.
constexpr uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325ULL;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3ULL;
  return hash;
}

template <class Range>
constexpr uint64_t mix_all(uint64_t hash, const Range& values) {
  for (const auto value : values) hash = mix(hash, static_cast<uint64_t>(value));
  return mix(hash, values.size());
}

}  // namespace weft
