#pragma once

#include "assessor/reading/strip.h"
#include "assessor/report.h"

namespace weft::assessor {

// A model without its weights, in memory. As Files, it has every external file, of any length.
class Weightless final : public onnx::Files {
 public:
  static Task<std::shared_ptr<Weightless>> fetch(std::shared_ptr<RangeReader> reader,
                                                 std::function<void()> check_abort);

  // An ONNX file that is assessed as the original is.
  const Bytes& copy() const { return copy_; }
  const onnx::Model& model() const { return model_; }
  // The weight in which a range of these files starts, or null.
  const onnx::Weight* weight_at(const onnx::FileRange& range) const;
  // An external file whose small tensors were made up, or "".
  const std::string& missing_file() const { return missing_file_; }
  // Adds the download size, the traffic and the notes.
  void describe(Report& report) const;

  std::string name() const override { return name_; }
  Task<onnx::FileRange> open(std::string location) override;
  // Outside the model's own file the bytes are noise.
  Task<> read(onnx::FileRange range, std::byte* destination) override;

 private:
  std::string name_, missing_file_;
  Bytes copy_;
  Bytes working_;  // The copy, with stand-ins for the small tensors that could not be read.
  onnx::Model model_;
  std::vector<std::string> locations_ = {""};
  std::map<std::string, onnx::FileId> file_ids_ = {{"", 0}};
  std::map<Place, uint64_t> external_reads_;  // Their lengths.
  std::map<Place, const onnx::Weight*> weights_;
  uint64_t download_bytes_ = 0;
  Traffic traffic_;
  std::vector<std::string> notes_;
};

}  // namespace weft::assessor
