#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/json.h"
#include "cli/open.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;
using HostValue = ir::Bundle<ir::HostTensor>;

bool is_case(const fs::path& folder) { return fs::exists(folder / "model.onnx"); }

std::vector<fs::path> find_cases(const std::vector<std::string>& folders) {
  std::vector<fs::path> cases;
  for (const std::string& folder : folders) {
    if (!fs::is_directory(folder)) bad_usage("{} is not a folder", quote(folder));
    std::set<fs::path> found;
    if (is_case(folder)) {
      found.insert(fs::absolute(fs::path(folder) / "").lexically_normal().parent_path());
    } else {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (is_case(entry)) found.insert(entry);
      }
    }
    if (found.empty()) bad_usage("{} holds no case; a case is a folder with model.onnx in it", quote(folder));
    cases.insert(cases.end(), found.begin(), found.end());
  }
  return cases;
}

// In numerical order.
std::vector<fs::path> find_data_sets(const fs::path& folder) {
  std::vector<fs::path> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_")) sets.push_back(entry);
  }
  if (sets.empty()) bad_usage("the case has no folder test_data_set_0");
  std::ranges::sort(sets, {}, [](const fs::path& set) { return std::pair(set.native().size(), set); });
  return sets;
}

HostValue read_value(const std::string& path, const onnx::ValueInfo& declared) {
  const std::vector<std::byte> bytes = read_file(path);
  try {
    return onnx::parse_value(bytes, declared);
  } catch (const Error& error) {
    bad_usage("cannot read {}: {}", quote(path), error.what());
  }
}

// Reads PREFIX_0.pb, PREFIX_1.pb and so on, one for each declaration.
std::vector<HostValue> read_values(const fs::path& data_set, std::string_view prefix,
                                   const std::vector<onnx::ValueInfo>& declarations) {
  const auto file = [&](size_t index) { return (data_set / format("{}_{}.pb", prefix, index)).string(); };
  if (fs::exists(file(declarations.size()))) bad_usage("the model has no {} for {}", prefix, file(declarations.size()));
  std::vector<HostValue> values;
  for (const onnx::ValueInfo& declared : declarations) {
    const std::string path = file(values.size());
    const bool left_out = declared.optional && !fs::exists(path);
    values.push_back(left_out ? HostValue() : read_value(path, declared));
  }
  return values;
}

Task<> check_data_set(runtime::Session& session, const fs::path& data_set, Tolerance tolerance) {
  const std::vector<HostValue> inputs = read_values(data_set, "input", session.inputs());
  const std::vector<HostValue> expected = read_values(data_set, "output", session.outputs());
  runtime::Feeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    feeds[session.inputs()[i].name] = inputs[i].map([](const ir::HostTensor& data) { return runtime::Tensor(data); });
  }
  const runtime::RunOptions all_outputs;
  const std::vector<runtime::Datum> results = co_await session.run(feeds, all_outputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const HostValue got = results.at(i).map([](const runtime::Tensor& tensor) { return tensor.host.value(); });
    if (const auto mismatch = find_mismatch(got, expected[i], tolerance)) {
      throw std::runtime_error(format("output {}: {}", quote(session.outputs()[i].name), *mismatch));
    }
  }
}

Task<CaseResult> check_case(Host& host, std::shared_ptr<runtime::Device> device, const fs::path& folder,
                            const Options& options) {
  CaseResult result{.name = folder.filename().string()};
  std::string context;
  try {
    const fs::path settings = folder / "data.json";
    const Tolerance tolerance = fs::exists(settings) ? read_tolerance(settings.string()) : Tolerance();
    const auto files = host.open_files((folder / "model.onnx").string());
    const auto session = co_await runtime::Session::create(device, files, session_options(options));
    for (const fs::path& data_set : find_data_sets(folder)) {
      context = data_set.filename().string() + ": ";
      co_await check_data_set(*session, data_set, tolerance);
      result.dispatches = std::max(result.dispatches, session->stats().dispatches);
    }
  } catch (const std::exception& error) {
    result.error = context + error.what();
  }
  co_return result;
}

// A case that failed early may leave an error on the device, which must not be blamed on the next case.
Task<> clear_errors(runtime::Device& device) {
  try {
    co_await device.settle();
    co_return;
  } catch (const Error& error) {
    note("Warning: {}", error.what());
  }
  co_await device.settle();  // Only a lost device fails twice.
}

}  // namespace

Task<ExitCode> check_command(Host& host, const Options& options) {
  const std::vector<fs::path> cases = find_cases(options.case_dirs);
  const auto device = co_await open_device(host, options);
  std::vector<CaseResult> results;
  size_t failed = 0;
  for (const fs::path& folder : cases) {
    const CaseResult result = co_await check_case(host, device, folder, options);
    results.push_back(result);
    if (result.error) {
      ++failed;
      if (!options.json) show("FAIL {}: {}", printable(result.name), *result.error);
      co_await clear_errors(*device);
    } else if (!options.json) {
      show("ok   {} (dispatches: {})", printable(result.name), result.dispatches);
    }
  }
  if (options.json) show("{}", to_json(results));
  write_line(options.json ? stderr : stdout, format("{} passed, {} failed", results.size() - failed, failed));
  co_return failed == 0 ? kSuccess : kMismatchOrWillNotRun;
}

}  // namespace weft::cli
