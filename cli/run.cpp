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

namespace fs = std::filesystem;

// Writes each tensor to a file of its own, inside the folder whatever the tensor is called.
class OutputFolder {
 public:
  explicit OutputFolder(const std::string& path) : path_(path) {
    std::error_code error;
    fs::create_directories(path_, error);
    if (error) bad_usage("cannot create the folder {}: {}", quote(path), error.message());
  }

  std::string write(std::string_view name, const ir::HostTensor& tensor) {
    const std::string stem = file_stem(name);
    fs::path file = path_ / (stem + ".npy");
    for (int copy = 2; was_written(file); ++copy) file = path_ / format("{}-{}.npy", stem, copy);
    write_npy(file.string(), tensor);
    return written_.emplace_back(std::move(file)).string();
  }

 private:
  // Asks the file system, which may take two spellings for one name.
  bool was_written(const fs::path& file) const {
    std::error_code ignored;
    return fs::exists(file, ignored) &&
           std::ranges::any_of(written_, [&](const fs::path& other) { return fs::equivalent(file, other, ignored); });
  }

  static std::string file_stem(std::string_view name) {
    constexpr size_t kMaxBytes = 200;
    constexpr std::string_view kReserved = fs::path::preferred_separator == '/' ? "/\\%" : "/\\%:*?\"<>|";
    std::string stem;
    for (const char c : name) {
      const auto code = static_cast<unsigned char>(c);
      const bool continues_character = (code & 0xC0U) == 0x80U;
      if (stem.size() >= kMaxBytes + (continues_character ? 3 : 0)) break;
      stem += code < ' ' || kReserved.find(c) != kReserved.npos ? format("%{:02X}", code) : std::string(1, c);
    }
    return stem;
  }

  fs::path path_;
  std::vector<fs::path> written_;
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
    const std::string name = is_sequence ? format("{}.{}", output, i) : output;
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
