#include <algorithm>

#include "cli/commands.h"
#include "cli/feeds.h"
#include "cli/io.h"
#include "cli/json.h"
#include "cli/open.h"
#include "cli/timing.h"

namespace weft::cli {
namespace {

using inspect::KernelProfile;

constexpr size_t kMaxProfiles = 9;

// Each kernel's median over a few profiles.
Task<std::vector<KernelProfile>> profile(runtime::Session& session, const runtime::Feeds& feeds, double seconds) {
  const Stopwatch stopwatch;
  std::vector<KernelProfile> kernels;
  std::map<size_t, std::vector<double>> times;
  for (size_t round = 0; round == 0 || (round < kMaxProfiles && stopwatch.seconds() < seconds); ++round) {
    kernels = co_await inspect::profile(session, feeds);
    for (size_t i = 0; i < kernels.size(); ++i) times[i].push_back(kernels[i].milliseconds);
  }
  for (size_t i = 0; i < kernels.size(); ++i) kernels[i].milliseconds = median(times[i]);
  co_return kernels;
}

Task<Benchmark> measure(Host& host, const Options& options) {
  const auto device = co_await open_device(host, options);
  const auto files = co_await open_model(host, options.model);
  runtime::SessionOptions as_an_application = session_options(options);
  as_an_application.warm_up = true;
  as_an_application.refuses_bad_indices = false;

  Benchmark benchmark{.device = device->info()};
  const Stopwatch loading;
  const auto session = co_await runtime::Session::create(device, files, as_an_application);
  benchmark.load_ms = loading.milliseconds();
  const runtime::Feeds feeds = make_feeds(session->inputs(), options);
  benchmark.first_run_ms = co_await time_run(*session, feeds);

  const std::vector<double> times = co_await time_runs(*session, feeds, options.seconds);
  benchmark.run_ms = median(times);
  benchmark.timed_runs = times.size();
  benchmark.stats = session->stats();
  if (options.profile || !options.trace.empty()) benchmark.kernels = co_await profile(*session, feeds, options.seconds);
  co_return benchmark;
}

std::string abridged(const std::vector<std::string>& nodes) {
  constexpr size_t kShown = 4;
  const std::string first = join(std::span(nodes).first(std::min(nodes.size(), kShown)), ", ", printable);
  return nodes.size() <= kShown ? first : format("{} and {} more", first, nodes.size() - kShown);
}

void show_kernels(const std::vector<KernelProfile>& kernels) {
  double total = 0;
  for (const KernelProfile& kernel : kernels) total += kernel.milliseconds;
  show("\n{:>4} {:>9} {:>6} {:>9} {:>8}  {:<18} {:<28} nodes", "#", "ms", "share", "TFLOP/s", "GB/s", "kernel",
       "result");
  for (size_t i = 0; i < kernels.size(); ++i) {
    const KernelProfile& kernel = kernels[i];
    const double per_nanosecond = kernel.milliseconds > 0 ? 1e-6 / kernel.milliseconds : 0;
    show("{:>4} {:>9.3f} {:>5.1f}% {:>9.3f} {:>8.1f}  {:<18} {:<28} {}", i, kernel.milliseconds,
         total > 0 ? 100 * kernel.milliseconds / total : 0, kernel.flops * per_nanosecond / 1000,
         static_cast<double>(kernel.bytes) * per_nanosecond, kernel.kind, kernel.result, abridged(kernel.nodes));
  }
  show("{:>4} {:>9.3f}", "all", total);
}

void show_benchmark(const Benchmark& benchmark) {
  const runtime::Stats& stats = benchmark.stats;
  show("load        {:.1f} ms", benchmark.load_ms);
  show("first run   {:.1f} ms", benchmark.first_run_ms);
  show("steady run  {:.3f} ms (median of {})", benchmark.run_ms, benchmark.timed_runs);
  show("dispatches  {} (pipelines: {})", stats.dispatches, stats.pipelines);
  show("GPU memory  {} of weights, {} of activations, {} at the peak", format_bytes(stats.weight_bytes),
       format_bytes(stats.activation_bytes), format_bytes(stats.peak_bytes));
  if (benchmark.kernels) show_kernels(*benchmark.kernels);
}

}  // namespace

Task<ExitCode> bench_command(Host& host, const Options& options) {
  try {
    const Benchmark benchmark = co_await measure(host, options);
    if (!options.trace.empty()) {
      const std::string trace = trace_json(benchmark);
      write_file(options.trace, {std::as_bytes(std::span(trace))});
    }
    if (options.json) {
      show("{}", to_json(benchmark));
    } else {
      show_benchmark(benchmark);
    }
  } catch (const Error& error) {
    if (options.json && error.kind() == ErrorKind::unsupported) show("{}", will_not_run_json(error.what()));
    throw;
  }
  co_return kSuccess;
}

}  // namespace weft::cli
