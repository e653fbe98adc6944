#pragma once

#include <map>

#include "assessor/reading/range_reader.h"
#include "onnx/model.h"
#include "onnx/wire.h"

namespace weft::assessor {

// Where a tensor's bytes are: the location of their file, and an offset.
using Place = std::pair<std::string, uint64_t>;

struct Stripped {
  Bytes bytes;
  std::map<Place, onnx::Weight> external;  // The tensors that the original keeps in other files.
  uint64_t download_bytes = 0;             // Of the original, with those files.
};

// Writes a skimmed model again, without comments and declared inner shapes. It is a valid ONNX file, whose weights are
// external data in the original file, `file_name`. External tensors that `embedded` has the bytes of move inside.
Stripped strip(const onnx::Message& model, const std::string& file_name, const std::map<Place, Bytes>& embedded);

}  // namespace weft::assessor
