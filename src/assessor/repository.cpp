#include "assessor/repository.h"

#include <algorithm>

#include "assessor/reading/json_fields.h"

namespace weft::assessor {
namespace {

// In the order in which a tie is settled.
constexpr std::pair<const char*, const char*> kTypeSuffixes[] = {
    {"fp32", ""},        {"fp16", "_fp16"},   {"q8", "_quantized"}, {"int8", "_int8"},
    {"uint8", "_uint8"}, {"q4", "_q4"},       {"q4f16", "_q4f16"},  {"bnb4", "_bnb4"},
    {"q2", "_q2"},       {"q2f16", "_q2f16"}, {"q1", "_q1"},        {"q1f16", "_q1f16"},
};

// Each row is a kind of pipeline. It needs the last file, and loads those of the others that the repository has.
const std::vector<std::vector<std::string>>& pipelines() {
  static const std::vector<std::vector<std::string>> kRows = {
      {"embed_tokens", "vision_encoder", "audio_encoder", "encoder_model", "text_encoder", "encodec_decode",
       "decoder_model_merged"},
      {"vision_encoder", "prompt_encoder_mask_decoder"},
      {"encoder_model", "decoder_model"},
      {"model"},
  };
  return kRows;
}

class RepositoryFile final : public RangeReader {
 public:
  RepositoryFile(std::shared_ptr<RangeReader> repository, std::string path)
      : repository_(std::move(repository)), path_(std::move(path)) {}

  std::string name() const override { return repository_->name() + "/" + path_; }
  Task<Reply> read(std::string location, std::vector<Range> ranges) override {
    return repository_->read(location.empty() ? path_ : path_.substr(0, path_.rfind('/') + 1) + location,
                             std::move(ranges));
  }

 private:
  std::shared_ptr<RangeReader> repository_;
  std::string path_;
};

void add_time(std::optional<Timing>& total, const std::optional<Timing>& part) {
  if (!part) return;
  const Timing before = total.value_or(Timing());
  total = {before.milliseconds + part->milliseconds, before.is_extrapolated || part->is_extrapolated};
}

void add_plan(Plan& total, const Plan& part) {
  using runtime::Stats;
  for (const auto count :
       {&Stats::dispatches, &Stats::pipelines, &Stats::weight_bytes, &Stats::activation_bytes, &Stats::peak_bytes})
    total.stats.*count += part.stats.*count;
  total.total_bytes += part.total_bytes;
}

void add_part(Report& whole, const Report& part, const std::string& file) {
  whole.download_bytes += part.download_bytes;
  for (const auto count : {&Traffic::bytes, &Traffic::requests, &Traffic::round_trips})
    whole.traffic.*count += part.traffic.*count;
  for (const Blocker& blocker : part.blockers)
    whole.blockers.push_back({blocker.node, blocker.op, blocker.message, file});
  for (const auto list :
       {&Report::assumed_dims, &Report::needed_dims, &Report::needed_inputs, &Report::needed_hints, &Report::notes}) {
    for (const std::string& item : part.*list) {
      if (std::ranges::count(whole.*list, item) == 0) (whole.*list).push_back(item);
    }
  }
  whole.dims.insert(part.dims.begin(), part.dims.end());
  whole.hints.insert(whole.hints.end(), part.hints.begin(), part.hints.end());
  if (whole.plan && part.plan) add_plan(*whole.plan, *part.plan);
  if (!part.plan) whole.plan.reset();
  add_time(whole.load, part.load);
  add_time(whole.first_run, part.first_run);
}

}  // namespace

std::vector<Edition> editions_among(const std::vector<std::string>& paths) {
  const auto path_of = [](const std::string& name, const char* suffix) {
    return format("onnx/{}{}.onnx", name, suffix);
  };
  const auto exists = [&](const std::string& path) { return std::ranges::count(paths, path) > 0; };
  const auto is_published = [&](const std::string& name) {
    return std::ranges::any_of(kTypeSuffixes, [&](const auto& type) { return exists(path_of(name, type.second)); });
  };
  // Some repositories of a lone decoder have it under both names.
  const auto suits = [&](const std::vector<std::string>& row) {
    return is_published(row.back()) &&
           (row.size() == 1 || std::ranges::count_if(row, is_published) > 1 || !is_published("model"));
  };
  const auto pipeline = std::ranges::find_if(pipelines(), suits);
  std::vector<Edition> editions;
  if (pipeline == pipelines().end()) return editions;
  for (const auto& [dtype, suffix] : kTypeSuffixes) {
    Edition edition{dtype, {}};
    for (const std::string& name : *pipeline) {
      if (is_published(name)) edition.files.push_back(path_of(name, suffix));
    }
    if (std::ranges::all_of(edition.files, exists)) editions.push_back(std::move(edition));
  }
  return editions;
}

Task<std::vector<Edition>> list_editions(RangeReader& repository) {
  std::vector<std::string> paths;
  try {
    const std::vector<JsonField> fields = co_await read_json_fields(repository, kListing);
    for (const JsonField& field : fields) {
      if (field.parent == "siblings" && field.key == "rfilename") paths.push_back(field.value);
    }
  } catch (const Error& error) {
    throw Error(error.kind(), format("cannot list {}: {}", repository.name(), error.what()));
  }
  std::vector<Edition> editions = editions_among(paths);
  if (!editions.empty()) co_return editions;
  const auto other = std::ranges::find_if(paths, [](const std::string& path) { return path.ends_with(".onnx"); });
  if (other == paths.end())
    invalid("{} has no ONNX file; choose a repository that has, or export the model", repository.name());
  invalid("{} does not have the files of a transformers.js pipeline; name a file, as in {}", repository.name(),
          quote(repository.name() + "/" + *other));
}

std::shared_ptr<RangeReader> file_in(std::shared_ptr<RangeReader> repository, std::string path) {
  return std::make_shared<RepositoryFile>(std::move(repository), std::move(path));
}

Report combine(const std::string& repository, const Edition& edition, const std::vector<Report>& parts,
               const ir::Target& target) {
  const Report& last = parts.back();
  Report whole{.model = repository, .device = last.device, .memory_budget = last.memory_budget};
  whole.dtype = edition.dtype;
  whole.files = edition.files;
  whole.plan.emplace();
  whole.generation = last.generation;
  for (size_t i = 0; i < parts.size(); ++i) {
    add_part(whole, parts[i], edition.files[i]);
    // What comes before a decoder runs once, before its first token.
    const bool precedes_decoder = whole.generation && &parts[i] != &last;
    add_time(precedes_decoder ? whole.generation->first_token : whole.steady_run, parts[i].steady_run);
    if (precedes_decoder && parts[i].plan) whole.generation->total_bytes += parts[i].plan->total_bytes;
  }
  if (parts.size() == 1) whole.largest = last.largest;
  if (whole.runs() && whole.memory_budget != 0 && whole.plan->total_bytes > whole.memory_budget) {
    whole.blockers.push_back(
        {.message = format("its files together need {}, and the memory budget is {}; choose a smaller type",
                           format_bytes(whole.plan->total_bytes), format_bytes(whole.memory_budget))});
  }
  if (edition.dtype == "fp16" && !target.shader_f16)
    whole.blockers.push_back(
        {.message = "transformers.js refuses fp16 on a device without shader-f16; choose another type"});
  return whole;
}

}  // namespace weft::assessor
