#pragma once

#include "assessor/reading/range_reader.h"
#include "assessor/report.h"
#include "ir/target.h"

// A repository of the hub, laid out as transformers.js expects: onnx/NAME[_TYPE].onnx.
namespace weft::assessor {

// The files that a pipeline loads together, in one type.
struct Edition {
  std::string dtype;  // As transformers.js names it.
  std::vector<std::string> files;
};

// Of these paths in a repository. Empty if no pipeline would find its files there.
std::vector<Edition> editions_among(const std::vector<std::string>& paths);
// Fails if there are none.
Task<std::vector<Edition>> list_editions(RangeReader& repository);

std::shared_ptr<RangeReader> file_in(std::shared_ptr<RangeReader> repository, std::string path);

// The answer for an edition, from those for its files.
Report combine(const std::string& repository, const Edition& edition, const std::vector<Report>& parts,
               const ir::Target& target);

}  // namespace weft::assessor
