#include "assessor/reading/weightless.h"

#include <algorithm>

#include "assessor/measuring/synthetic.h"
#include "assessor/reading/read_ahead.h"
#include "base/math.h"

namespace weft::assessor {
namespace {

// The last step of a path or URL, if that can be the location of external data.
std::string file_name_of(std::string name) {
  if (name.find("://") != std::string::npos) name.resize(std::min(name.find_first_of("?#"), name.size()));
  name.erase(0, name.find_last_of("/\\:") + 1);
  return name.find_first_not_of('.') == std::string::npos ? "model.onnx" : name;
}

struct SmallTensors {
  std::map<Place, Bytes> found;
  std::map<std::string, size_t> missing;  // How many in each file.
};

Task<SmallTensors> gather(ReadAhead& reader, std::map<Place, uint64_t> lengths) {
  std::map<std::string, std::vector<Range>> files;
  for (const auto& [place, length] : lengths) files[place.first].push_back({place.second, length});
  SmallTensors tensors;
  for (const auto& [location, ranges] : files) {
    try {
      std::vector<Bytes> parts = co_await reader.gather(location, ranges);
      for (size_t i = 0; i < parts.size(); ++i) tensors.found[{location, ranges[i].offset}] = std::move(parts[i]);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_model) throw;
      tensors.missing[location] = ranges.size();
    }
  }
  co_return tensors;
}

}  // namespace

Task<std::shared_ptr<Weightless>> Weightless::fetch(std::shared_ptr<RangeReader> reader,
                                                    std::function<void()> check_abort) {
  auto self = std::make_shared<Weightless>();
  self->name_ = reader->name();
  const std::string file_name = file_name_of(self->name_);
  ReadAhead ahead(std::move(reader), std::move(check_abort));
  onnx::SparseBytes skimmed;
  Stripped stripped;
  try {
    skimmed = co_await ahead.skim();
    stripped = strip({&skimmed, 0, ahead.model_size()}, file_name, {});
  } catch (const Error& error) {
    throw Error(error.kind(), format("cannot load {}: {}", self->name_, error.what()));
  }
  self->download_bytes_ = stripped.download_bytes;
  self->copy_ = self->working_ = std::move(stripped.bytes);
  self->model_ = co_await onnx::read_model(*self);

  // That reading has shown which tensors in external files the compiler wants to see.
  if (const std::map<Place, uint64_t> wanted = self->external_reads_; !wanted.empty()) {
    SmallTensors small = co_await gather(ahead, wanted);
    const onnx::Message original{&skimmed, 0, ahead.model_size()};
    self->copy_ = strip(original, file_name, small.found).bytes;
    for (const auto& [place, weight] : stripped.external) {
      if (!wanted.contains(place) || small.found.contains(place)) continue;
      const ir::HostTensor made_up =
          synthesize(distribution_of(weight), weight.shape, mix_all(place.second, place.first));
      small.found[place].assign(made_up.bytes().begin(), made_up.bytes().end());
    }
    for (const auto& [location, count] : small.missing) {
      self->missing_file_ = location;
      self->notes_.push_back(format(
          "{} could not be read, so its {} small tensors were made up; if one decides a shape, the answer is wrong",
          quote(location), count));
    }
    self->working_ = strip(original, file_name, small.found).bytes;
    self->model_ = co_await onnx::read_model(*self);
  }

  for (const onnx::Weight& weight : self->model_.weights) self->weights_[{weight.location, weight.offset}] = &weight;
  if (ahead.server_ignores_ranges())
    self->notes_.emplace_back("the server ignores range requests, so the whole file was downloaded");
  self->traffic_ = ahead.traffic();
  co_return self;
}

const onnx::Weight* Weightless::weight_at(const onnx::FileRange& range) const {
  const auto next = weights_.upper_bound({locations_.at(range.file), range.offset});
  return next == weights_.begin() ? nullptr : std::prev(next)->second;
}

void Weightless::describe(Report& report) const {
  report.download_bytes = download_bytes_;
  report.traffic = traffic_;
  report.notes.insert(report.notes.end(), notes_.begin(), notes_.end());
}

Task<onnx::FileRange> Weightless::open(std::string location) {
  const auto [known, is_new] = file_ids_.emplace(location, locations_.size());
  if (is_new) locations_.push_back(location);
  co_return onnx::FileRange{known->second, 0, location.empty() ? working_.size() : uint64_t{1} << 63U};
}

Task<> Weightless::read(onnx::FileRange range, std::byte* destination) {
  if (range.file == 0) {
    std::copy_n(working_.begin() + static_cast<std::ptrdiff_t>(range.offset), range.length, destination);
    co_return;
  }
  external_reads_[{locations_.at(range.file), range.offset}] = range.length;
  for (uint64_t i = 0; i < range.length; ++i)
    destination[i] = static_cast<std::byte>(mix(range.file, range.offset + i));
}

}  // namespace weft::assessor
