#include <new>

#include "cli/commands.h"
#include "cli/io.h"

namespace weft::cli {
namespace {

ExitCode exit_code(ErrorKind kind) {
  if (kind == ErrorKind::bad_input || kind == ErrorKind::bad_model) return kBadUsageOrFile;
  return kind == ErrorKind::device ? kDeviceFailure : kMismatchOrWillNotRun;
}

Task<ExitCode> dispatch(Host& host, const Options& options) {
  if (!options.host.empty() && options.host != host.name()) {
    bad_usage("this program is the {} host; ./weft in the project's folder starts the other", host.name());
  }
  const std::map<std::string_view, decltype(&run_command)> commands = {
      {"run", run_command},         {"check", check_command},     {"bench", bench_command},
      {"inspect", inspect_command}, {"devices", devices_command}, {"ops", ops_command},
      {"compare", compare_command}, {"assess", assess_command},   {"fetch", fetch_command},
      {"tune", tune_command}};
  return commands.at(options.command)(host, options);
}

}  // namespace

Task<int> run_command_line(Host& host, std::vector<std::string> arguments) {
  try {
    const std::optional<Options> options = parse_options(arguments);
    if (!options) co_return kSuccess;
    const ExitCode code = co_await dispatch(host, *options);
    if (std::ferror(stdout) != 0) bad_usage("cannot write to standard output");
    co_return code;
  } catch (const Error& error) {
    note("weft: {}", error.what());
    co_return exit_code(error.kind());
  } catch (const std::bad_alloc&) {
    note("weft: out of host memory");
    co_return kMismatchOrWillNotRun;
  } catch (const std::exception& error) {
    note("weft: {}", error.what());
    co_return kBadUsageOrFile;
  }
}

}  // namespace weft::cli
