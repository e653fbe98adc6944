#include "cli/open.h"

#include <set>

#include "assessor/reading/weightless.h"
#include "cli/describe.h"
#include "cli/inspect/verify.h"
#include "cli/io.h"
#include "compiler/pipeline.h"
#include "runtime/device/choose_adapter.h"
#include "runtime/device/dry_run_device.h"

namespace weft::cli {
namespace {

Task<std::string> download(Host& host, std::string model, std::string neighbour) {
  std::vector<std::string> arguments = {model};
  if (!neighbour.empty()) arguments.push_back(neighbour);
  std::string path = co_await host.fetch(arguments);
  // weft-fetch has named the file and the cause.
  if (path.empty()) invalid("could not download {}", neighbour.empty() ? "the model" : "the external data");
  co_return path;
}

// Downloads each of a model's external files when it is first opened.
class RemoteFiles : public onnx::Files {
 public:
  RemoteFiles(Host& host, std::string model, onnx::Files& cached)
      : host_(host), model_(std::move(model)), cached_(cached) {}

  std::string name() const override { return model_; }

  Task<onnx::FileRange> open(std::string location) override {
    if (downloaded_.insert(location).second) co_await download(host_, model_, location);
    co_return co_await cached_.open(location);
  }

  Task<> read(onnx::FileRange range, std::byte* destination) override { return cached_.read(range, destination); }

 private:
  Host& host_;
  std::string model_;
  onnx::Files& cached_;
  std::set<std::string> downloaded_ = {""};
};

}  // namespace

Task<std::shared_ptr<runtime::Device>> open_device(Host& host, const Options& options) {
  const std::vector<runtime::DeviceInfo> adapters = co_await host.list_adapters();
  auto device = co_await host.open_device(runtime::choose_adapter(adapters, options.device), options.default_limits);
  note("Device: {}", describe(device->info()));
  co_return device;
}

Task<std::shared_ptr<onnx::Files>> open_model(Host& host, std::string location) {
  if (!assessor::is_remote(location)) co_return host.open_files(location);
  const std::vector<std::string> check = {"--check", location};
  // Files of two revisions leave the cache, and the second attempt gets the newer one.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::string path = co_await download(host, location, "");
    const std::shared_ptr<onnx::Files> cached = host.open_files(path);
    RemoteFiles remote(host, location, *cached);
    const onnx::Model model = co_await onnx::read_model(remote);
    for (const onnx::Weight& weight : model.weights) co_await remote.open(weight.location);
    const std::string checked = co_await host.fetch(check);
    if (!checked.empty()) co_return cached;
  }
  invalid("could not download one revision of the model and its external data; try again later");
}

assessor::Profile choose_profile(const Options& options) {
  const std::string& wanted = options.assess.profile;
  if (!assessor::is_profile_path(wanted)) return assessor::profile_named(wanted.empty() ? "default" : wanted);
  const std::vector<std::byte> text = read_file(wanted);
  return assessor::saved_profile({reinterpret_cast<const char*>(text.data()), text.size()}, wanted, options.device);
}

runtime::SessionOptions session_options(const Options& options) {
  return {.dims = options.dims,
          .memory_budget = options.memory_budget,
          .warm_up = false,
          .fuse = options.fuse,
          .on_warning = [](const std::string& warning) { note("Warning: {}", warning); },
          .f16_products = options.f16_products,
          .uses_tuning = !options.repeatable,
          .preferred_schedule = options.schedule,
          .after_pass = std::getenv("WEFT_VERIFY") != nullptr ? inspect::verify : compiler::PassObserver()};
}

Task<std::unique_ptr<runtime::Session>> open_session(Host& host, const Options& options) {
  std::shared_ptr<runtime::Device> device;
  std::shared_ptr<onnx::Files> files = co_await open_model(host, options.model);
  if (options.assess.profile.empty()) {
    device = co_await open_device(host, options);
  } else {
    device = std::make_shared<runtime::DryRunDevice>(choose_profile(options).info.target);
    files = co_await assessor::Weightless::fetch(assessor::reader_of(files), [] {});
  }
  runtime::SessionOptions chosen = session_options(options);
  chosen.refuses_bad_indices = !options.inputs.empty();
  co_return co_await runtime::Session::create(device, files, std::move(chosen));
}

}  // namespace weft::cli
