#pragma once

#include "cli/host.h"
#include "cli/options.h"

namespace weft::cli {

enum ExitCode : int { kSuccess = 0, kMismatchOrWillNotRun = 1, kBadUsageOrFile = 2, kDeviceFailure = 3 };

Task<ExitCode> run_command(Host& host, const Options& options);
Task<ExitCode> check_command(Host& host, const Options& options);
Task<ExitCode> bench_command(Host& host, const Options& options);
Task<ExitCode> tune_command(Host& host, const Options& options);
Task<ExitCode> assess_command(Host& host, const Options& options);
Task<ExitCode> inspect_command(Host& host, const Options& options);
Task<ExitCode> compare_command(Host& host, const Options& options);
Task<ExitCode> fetch_command(Host& host, const Options& options);
Task<ExitCode> devices_command(Host& host, const Options& options);
Task<ExitCode> ops_command(Host& host, const Options& options);

}  // namespace weft::cli
