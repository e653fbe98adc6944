#pragma once

#include "assessor/reading/range_reader.h"

namespace weft::assessor {

// A member of an object in a JSON file, whose value is a string, a number or a word.
struct JsonField {
  std::string parent, key, value;  // `parent` is the key of the object itself, or of the list that holds it.
};

// All such members, at any depth. It makes what it can of damaged text. A JSON library would bring the C++ locales into
// the wasm module.
std::vector<JsonField> json_fields(std::string_view text);

// Of a small file beside the reader's own. Fails with ErrorKind::bad_model.
Task<std::vector<JsonField>> read_json_fields(RangeReader& reader, std::string location);

}  // namespace weft::assessor
