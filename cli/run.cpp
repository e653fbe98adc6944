#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "cli/describe.h"
#include "cli/feeds.h"
#include "cli/io.h"
#include "cli/npy.h"
#include "cli/open.h"

namespace weft::cli {
namespace {

// Writes each tensor to a file of its own, inside the folder whatever the tensor is called.
class OutputFolder {
 public:
  explicit OutputFolder(const std::string& path) : path_(path) {
    std::error_code error;
    std::filesystem::create_directories(path_, error);
    if (error) bad_usage("cannot create the folder {}: {}", quote(path), error.message());
  }

  std::string write(std::string_view name, const ir::HostTensor& tensor) {
    const std::string stem = file_stem(name);
    std::string unique = stem;
    for (int copy = 2; !used_.insert(unique).second; ++copy) unique = weft::format("{}-{}", stem, copy);
    std::string file = (path_ / (unique + ".npy")).string();
    write_npy(file, tensor);
    return file;
  }

 private:
  static std::string file_stem(std::string_view name) {
    constexpr size_t kMaxBytes = 200;
    std::string stem;
    for (const char c : name) {
      const auto code = static_cast<unsigned char>(c);
      const bool continues_character = (code & 0xC0U) == 0x80U;
      if (stem.size() >= kMaxBytes + (continues_character ? 3 : 0)) break;
      stem += code < ' ' || c == '/' || c == '\\' || c == '%' ? weft::format("%{:02X}", code) : std::string(1, c);
    }
    return stem;
  }

  std::filesystem::path path_;
  std::set<std::string> used_;
};

std::string first_elements(const ir::HostTensor& tensor) {
  constexpr int64_t kShown = 6;
  std::vector<std::string> elements;
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) elements.push_back(describe_element(tensor, i));
  if (tensor.size() > kShown) elements.emplace_back("...");
  return "[" + join(elements, ", ") + "]";
}

void report(const std::string& output, const runtime::Datum& value, std::optional<OutputFolder>& folder) {
  const bool is_sequence = value.kind == ir::BundleKind::sequence;
  if (value.items.empty()) show("{}: {}", printable(output), is_sequence ? "an empty sequence" : "none");
  for (size_t i = 0; i < value.items.size(); ++i) {
    const ir::HostTensor& tensor = *value.items[i].host;
    const std::string name = is_sequence ? weft::format("{}.{}", output, i) : output;
    const std::string destination = folder ? " -> " + folder->write(name, tensor) : "";
    show("{}: {} {}{}", printable(name), ir::describe(tensor.dtype(), tensor.shape()), first_elements(tensor),
         destination);
  }
}

}  // namespace

Task<ExitCode> run_command(Host& host, const Options& options) {
  const auto session = co_await open_session(host, options);
  const runtime::Feeds feeds = make_feeds(session->inputs(), options);
  std::optional<OutputFolder> folder;
  if (!options.output_dir.empty()) folder.emplace(options.output_dir);

  const runtime::RunOptions all_outputs;
  const std::vector<runtime::Datum> results = co_await session->run(feeds, all_outputs);
  for (size_t i = 0; i < results.size(); ++i) report(session->outputs()[i].name, results[i], folder);
  co_return kSuccess;
}

}  // namespace weft::cli
