#include "assessor/assess.h"

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/json.h"
#include "cli/npy.h"
#include "cli/open.h"
#include "cli/show_assessment.h"

namespace weft::cli {
namespace {

using Readers = std::vector<std::shared_ptr<assessor::RangeReader>>;

// If the server ignores ranges, it downloads the model as the other commands would, and they will find it cached.
class DownloadingReader final : public assessor::RangeReader {
 public:
  DownloadingReader(Host& host, const std::string& location) : host_(host), remote_(host.open_ranges(location)) {}

  std::string name() const override { return remote_->name(); }
  Task<Reply> read(std::string location, std::vector<assessor::Range> ranges) override {
    if (local_ && location.empty()) return local_->read(location, ranges);
    return remote_->read(location, ranges);
  }
  Task<bool> download() override {
    note("The server ignores range requests, so the whole file must be downloaded.");
    const std::vector<std::string> arguments = {name()};
    const std::string path = co_await host_.fetch(arguments);
    if (path.empty()) invalid("the download failed");
    local_ = assessor::reader_of(host_.open_files(path));
    co_return true;
  }

 private:
  Host& host_;
  std::shared_ptr<assessor::RangeReader> remote_, local_;
};

Readers open_readers(Host& host, const std::vector<std::string>& locations) {
  Readers readers;
  for (const std::string& location : locations) {
    readers.push_back(assessor::is_remote(location) ? std::make_shared<DownloadingReader>(host, location)
                                                    : assessor::reader_of(host.open_files(location)));
  }
  return readers;
}

// Adds the flags that assess shares with the other commands.
assessor::Options with_common_flags(assessor::Options core, const Options& options) {
  core.dims = options.dims;
  core.memory_budget = options.memory_budget;
  core.fuse = options.fuse;
  core.f16_products = options.f16_products;
  for (const auto& [name, path] : options.inputs) core.inputs[name] = read_npy(path);
  return core;
}

}  // namespace

Task<ExitCode> assess_command(Host& host, const Options& options) {
  const AssessOptions& own = options.assess;
  if (!own.weightless.empty() && (own.models.size() > 1 || assessor::is_repository(own.models[0])))
    bad_usage("--save-weightless takes one file");
  assessor::Options core = with_common_flags(own.core, options);
  core.free_host_memory = host.free_memory();
  core.keeps_copy = !own.weightless.empty();

  assessor::Profile profile;
  std::shared_ptr<runtime::PipelineKeeper> device;
  // A named adapter is planned for as it is, and nothing runs on it.
  if (!own.profile.empty() || (own.plan_only && options.device.empty())) {
    profile = choose_profile(options);
  } else {
    device = std::make_shared<runtime::PipelineKeeper>(co_await open_device(host, options));
    profile.info = device->info();
    if (own.plan_only) device.reset();
  }

  const Readers readers = open_readers(host, own.models);
  const std::vector<assessor::Report> reports = co_await assessor::assess(readers, profile, device, core);
  if (const assessor::Bytes& copy = reports[0].weightless_copy; !copy.empty()) {
    write_file(own.weightless, {copy});
    note("Wrote {}: {}", printable(own.weightless), format_bytes(copy.size()));
  }
  if (options.json) {
    show("{}", indented(assessor::to_json(reports)));
  } else {
    show_assessment(reports);
  }
  if (!reports[0].needed_inputs.empty())
    bad_usage("an input decides the shapes; add --input {}=FILE.npy", printable(reports[0].needed_inputs[0]));
  if (!reports[0].needed_dims.empty())
    bad_usage("a size is missing; add --dim {}=N", printable(reports[0].needed_dims[0]));
  if (!reports[0].needed_hints.empty())
    bad_usage("the weights decide a shape; add --hint {}=N", printable(reports[0].needed_hints[0]));
  co_return reports[0].runs() ? kSuccess : kMismatchOrWillNotRun;
}

}  // namespace weft::cli
