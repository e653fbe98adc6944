#pragma once

#include <cmath>
#include <type_traits>

#include "base/text.h"

namespace weft {

// JSON being written. It is Weft's own because a JSON library would bring the C++ locales into the wasm module.
class Json {
 public:
  Json() = default;  // null
  Json(const char* text) : text_(quote(text)) {}
  Json(const std::string& text) : text_(quote(text)) {}
  Json(std::string_view text) : text_(quote(text)) {}
  template <class Scalar>
    requires std::is_arithmetic_v<Scalar>
  Json(Scalar value) : text_(std::isfinite(static_cast<double>(value)) ? format("{}", value) : "null") {}

  using Member = std::pair<std::string_view, Json>;
  static Json object(std::initializer_list<Member> members = {}) {
    Json json = verbatim("{}");
    for (const auto& [key, value] : members) json.add(key, value);
    return json;
  }
  template <class Range, class Convert>
  static Json array(const Range& items, Convert convert) {
    return verbatim("[" + join(items, ",", [&](const auto& item) { return Json(convert(item)).text_; }) + "]");
  }
  template <class Range>
  static Json array(const Range& items) {
    return array(items, [](const auto& item) { return item; });
  }

  // Appends a member to an object.
  Json& add(std::string_view key, const Json& value) {
    text_.pop_back();
    text_ += format("{}{}:{}}}", text_.size() > 1 ? "," : "", quote(key), value.text_);
    return *this;
  }
  const std::string& text() const { return text_; }

 private:
  static Json verbatim(std::string text) {
    Json json;
    json.text_ = std::move(text);
    return json;
  }

  std::string text_ = "null";
};

}  // namespace weft
