#include "cli/options.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/io.h"

namespace weft::cli {
namespace {

// Values that need more parsing than CLI11 gives them.
struct RawOptions {
  std::vector<std::string> inputs, dims, hints;
  std::string limits, memory_budget;
  bool no_fuse = false;
};

std::map<std::string, std::string> parse_pairs(const std::vector<std::string>& pairs, std::string_view form) {
  std::map<std::string, std::string> values;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) bad_usage("{} has no '='; write {}", quote(pair), form);
    const std::string name = pair.substr(0, equals);
    if (!values.emplace(name, pair.substr(equals + 1)).second) bad_usage("{} is given twice", quote(name));
  }
  return values;
}

int64_t parse_extent(const std::string& text, std::string_view option = "--dim") {
  int64_t extent = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, extent).ptr != end || extent < 0) {
    bad_usage("{} takes a whole number, not {}", option, quote(text));
  }
  return extent;
}

uint64_t parse_size(const std::string& text) {
  const std::map<std::string, double> units = {{"", 1},       {"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                               {"gb", 1e9},   {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30},
                                               {"k", 0x1p10}, {"m", 0x1p20},   {"g", 0x1p30}};
  char* rest = nullptr;
  const double amount = std::strtod(text.c_str(), &rest);
  std::string unit;
  for (; *rest != '\0'; ++rest) {
    if (*rest != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(*rest)));
  }
  const double bytes = units.contains(unit) ? amount * units.at(unit) : 0;
  if (!(bytes >= 1 && bytes < 0x1p63)) bad_usage("{} is not a size; write it as 512MB or 1.5GiB", quote(text));
  return static_cast<uint64_t>(bytes);
}

void declare_global_options(CLI::App& app, Options& options, RawOptions& raw) {
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.add_option("--host", options.host, "WebGPU from wgpu (the default), or from Dawn in Node")
      ->check(CLI::IsMember({"native", "node"}));
  app.add_option("--device", options.device, "An adapter from 'weft devices'")->type_name("NAME|INDEX");
  app.add_option("--limits", raw.limits, "Use WebGPU's default limits and no optional feature")
      ->check(CLI::IsMember({"default"}));
  app.add_option("--memory-budget", raw.memory_budget, "The most GPU memory to use, as in 2GiB")->type_name("SIZE");
  app.add_flag("--f16-products", options.f16_products, "Let tensor cores multiply f32 matrices, rounded to f16");
  app.add_flag("--repeatable", options.repeatable, "Ignore the schedules that were tuned on this GPU");
  app.add_option("--schedule", options.schedule, "Prefer the schedules that have these words")->type_name("WORDS");
  app.add_flag("--no-fuse", raw.no_fuse, "Compile without fusion, to narrow down a fault");
}

void declare_assess_options(CLI::App& command, AssessOptions& options, RawOptions& raw) {
  command.add_option("--batch", options.core.batch, "The size of a free batch")->type_name("N");
  command.add_option("--tokens", options.core.tokens, "The length of a text or prompt")->type_name("N");
  command.add_option("--context", options.core.context, "The most tokens in a decoder's cache")->type_name("N");
  command.add_option("--image-size", options.core.image_size, "An image's free height and width")->type_name("N");
  command.add_option("--hint", raw.hints, "A length that the weights decide, everywhere or for one node")
      ->type_name("[NODE=]N")
      ->allow_extra_args(false);
  command.add_flag("--plan-only", options.plan_only, "Use no GPU, and time nothing");
  command
      .add_option("--profile", options.profile,
                  "Only plan, for default, phone, old-desktop or a saved 'devices --json'")
      ->type_name("NAME|FILE");
  command.add_option("--seconds", options.core.seconds, "The time budget for running kernels (default: 3)");
  command.add_option("--save-weightless", options.weightless, "Write a small copy that is assessed alike")
      ->type_name("FILE");
}

void declare_commands(CLI::App& app, Options& options, RawOptions& raw) {
  const auto add_json = [&](CLI::App* command) { command->add_flag("--json", options.json, "Print JSON"); };
  const auto add_inputs = [&](CLI::App* command) {
    command->add_option("--input", raw.inputs, "An input; those left out are generated")
        ->type_name("NAME=FILE.npy")
        ->allow_extra_args(false);
    command->add_option("--dim", raw.dims, "Fix a free dimension")->type_name("NAME=N")->allow_extra_args(false);
  };
  const auto add_model = [&](CLI::App* command) {
    command->add_option("MODEL", options.model, "A path, an http(s) URL or hf:owner/name/path")->required();
    add_inputs(command);
  };

  CLI::App* run = app.add_subcommand("run", "Run a model once");
  add_model(run);
  run->add_option("--output-dir", options.output_dir, "Write each output as DIR/NAME.npy")->type_name("DIR");

  CLI::App* check = app.add_subcommand("check", "Run cases in ONNX's backend-test layout and compare the outputs");
  check->add_option("DIR", options.case_dirs, "A case, or a folder of cases")->required();
  add_json(check);

  CLI::App* bench = app.add_subcommand("bench", "Time loading, the first run and steady runs");
  add_model(bench);
  bench->add_flag("--profile", options.profile, "Time each kernel too");
  bench->add_option("--trace", options.trace, "Profile, and write a trace that Perfetto opens")->type_name("FILE.json");
  bench->add_option("--seconds", options.seconds, "How long to repeat the steady run (default: 1)");
  add_json(bench);

  CLI::App* tune = app.add_subcommand("tune", "Time a model's kernels on this GPU, and remember the fastest");
  add_model(tune);
  tune->add_option("--seconds", options.seconds, "How long to time the run before and after (default: 1)");
  add_json(tune);

  CLI::App* assess = app.add_subcommand("assess", "Say whether and how fast a model will run, without its weights");
  assess
      ->add_option("MODEL", options.assess.models,
                   "A path, a URL, hf:owner/name/path or hf:owner/name; several are ranked")
      ->required();
  add_inputs(assess);
  declare_assess_options(*assess, options.assess, raw);
  add_json(assess);

  CLI::App* inspect = app.add_subcommand("inspect", "Show a model's inputs and outputs, and what the compiler makes");
  add_model(inspect);
  inspect->add_option("--stage", options.stage, "The stage to show")
      ->check(CLI::IsMember({"ir", "plan", "schedules", "wgsl"}));
  inspect->add_option("--profile", options.assess.profile, "Compile for this device, as assess does, and use no GPU")
      ->type_name("NAME|FILE");

  add_model(app.add_subcommand("compare", "Find the first tensor that the GPU gets wrong, by comparing with the CPU"));

  app.add_subcommand("fetch", "Download a model and its external data into the cache, and print its path")
      ->add_option("MODEL", options.model, "An http(s) URL or hf:owner/name/path")
      ->required();

  add_json(app.add_subcommand("devices", "List the adapters, with their features and limits"));
  add_json(app.add_subcommand("ops", "List the supported operators"));
}

}  // namespace

std::optional<Options> parse_options(const std::vector<std::string>& arguments) {
  Options options;
  RawOptions raw;
  CLI::App app("Weft runs ONNX models on WebGPU.", "weft");
  app.fallthrough()->require_subcommand(0, 1);
  declare_global_options(app, options, raw);
  declare_commands(app, options, raw);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));  // CLI11 takes them last first.
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    bad_usage("{}; see 'weft --help'", error.what());
  }
  if (app.get_subcommands().empty()) bad_usage("a command is needed\n\n{}", app.help());

  options.command = app.get_subcommands().front()->get_name();
  options.default_limits = !raw.limits.empty();
  options.fuse = !raw.no_fuse;
  if (!raw.memory_budget.empty()) options.memory_budget = parse_size(raw.memory_budget);
  options.inputs = parse_pairs(raw.inputs, "--input NAME=FILE.npy");
  for (const auto& [name, extent] : parse_pairs(raw.dims, "--dim NAME=N")) options.dims[name] = parse_extent(extent);
  for (const std::string& hint : raw.hints) {
    const size_t equals = hint.rfind('=');
    const bool names_node = equals != std::string::npos;
    options.assess.core.hints[names_node ? hint.substr(0, equals) : assessor::kEveryLength] =
        parse_extent(hint.substr(names_node ? equals + 1 : 0), "--hint");
  }
  return options;
}

}  // namespace weft::cli
