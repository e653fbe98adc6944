#include "runtime/backlog.h"

#include <algorithm>

#include "runtime/state/cache.h"

namespace weft::runtime {
namespace {

// A caller who is quicker than the GPU must wait at times, or the queue and its copies of the inputs grow for ever.
constexpr uint64_t kMaxRunsInFlight = 16, kMaxWrittenBytes = 64U << 20U;

bool is_unread(const std::shared_ptr<IndexReport>& report) { return !report->words.host; }

// A read in progress must not look finished to another that starts meanwhile, so this fills a copy.
struct ReportRead {
  std::shared_ptr<IndexReport> report;
  ir::HostTensor words;
};

}  // namespace

Task<> examine(IndexReports reports) {
  std::vector<ReportRead> reads;
  uint64_t size = 0;
  for (const auto& report : reports) {
    if (!is_unread(report)) continue;
    reads.push_back({report, ir::HostTensor(report->words.dtype, report->words.shape)});
    size += report->words.byte_size();
  }
  if (!reads.empty()) {
    const Buffer staging(reads.front().report->words.gpu->device(), size, BufferUsage::readback);
    std::vector<Copy> copies;
    std::vector<BufferRange> ranges;
    std::vector<std::byte*> destinations;
    for (uint64_t offset = 0; const ReportRead& read : reads) {
      copies.push_back({ranges_of(read.report->words).front(), staging.id(), offset});
      offset += ranges.emplace_back(BufferRange{staging.id(), offset, read.words.bytes().size()}).size;
      destinations.push_back(read.words.bytes().data());
    }
    staging.device()->submit({}, copies);
    co_await staging.device()->read(ranges, destinations);
    for (const ReportRead& read : reads) read.report->words = read.words;
  }

  for (const auto& report : reports) {
    const std::optional<Error> fault = ops::fault_in(*report->words.host, *report->checks, report->symbols);
    if (!fault) continue;
    // What follows a fault is not worth a second error.
    for (const auto& other : reports) other->was_thrown = true;
    if (!report->has_run_returned) throw Error(*fault);
    fail(fault->kind(), "in an earlier run, whose outputs stayed on the GPU, {}", fault->what());
  }
}

void Backlog::begin_run(const StageValues& arguments) {
  std::erase_if(reports_, [](const auto& report) { return report->was_thrown; });
  for (const ir::Bundle<StageValue>& argument : arguments) {
    for (const StageValue& item : argument.items) {
      if (!item.tensor.gpu) written_bytes_ += item.tensor.byte_size();
      for (const auto& report : item.tensor.reports) {
        if (std::ranges::count(reports_, report) == 0) reports_.push_back(report);
      }
    }
  }
  std::erase_if(reports_, [](const auto& report) {
    return !is_unread(report) && !ops::fault_in(*report->words.host, *report->checks, report->symbols);
  });
}

Task<> Backlog::finish_stage(Collector& collector, std::span<const Dispatch> dispatches, const Replay* replay,
                             std::shared_ptr<IndexReport> report) {
  std::vector<ReportRead> reads;
  const bool waits = collector.has_reads();
  for (const auto& earlier : reports_) {
    if (!waits || !is_unread(earlier)) continue;
    const Tensor& words = earlier->words;
    reads.push_back({earlier, collector.collect_on_host(words.dtype, words.shape, ranges_of(words))});
  }
  co_await collector.finish(dispatches, replay);
  if (report) reports_.push_back(std::move(report));
  if (!waits) co_return;
  runs_ = written_bytes_ = 0;
  for (const ReportRead& read : reads) read.report->words = read.words;
  if (!reports_.empty()) co_await examine(std::exchange(reports_, {}));
}

Task<> Backlog::end_run(bool leaves_results_on_gpu) {
  const bool is_overdue = std::ranges::any_of(reports_, [](const auto& report) { return report->has_run_returned; });
  const bool is_full = ++runs_ > kMaxRunsInFlight || written_bytes_ > kMaxWrittenBytes;
  if (is_overdue || is_full || (!leaves_results_on_gpu && !reports_.empty())) co_await drain();
  for (const auto& report : reports_) report->has_run_returned = true;
}

void Backlog::abandon_run(bool is_device_at_fault) {
  std::erase_if(reports_, [&](const auto& report) { return is_device_at_fault || !report->has_run_returned; });
}

Task<> Backlog::drain() {
  runs_ = written_bytes_ = 0;
  if (std::ranges::none_of(reports_, is_unread)) co_await device_.finish();
  co_await examine(std::exchange(reports_, {}));
}

}  // namespace weft::runtime
