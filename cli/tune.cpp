#include "base/json.h"
#include "cli/commands.h"
#include "cli/feeds.h"
#include "cli/io.h"
#include "cli/json.h"
#include "cli/open.h"
#include "cli/timing.h"

namespace weft::cli {

Task<ExitCode> tune_command(Host& host, const Options& options) {
  if (options.repeatable || options.memory_budget != 0 || !options.schedule.empty())
    bad_usage("tune chooses schedules itself; leave out --repeatable, --memory-budget and --schedule");
  const auto device = co_await open_device(host, options);
  const auto files = co_await open_model(host, options.model);
  runtime::SessionOptions adapting = session_options(options);
  adapting.adapts = true;
  adapting.refuses_bad_indices = false;
  const auto session = co_await runtime::Session::create(device, files, adapting);
  const runtime::Feeds feeds = make_feeds(session->inputs(), options);

  const double before = median(co_await time_runs(*session, feeds, options.seconds));
  const Stopwatch tuning;
  co_await session->tune(nullptr);
  const double seconds = tuning.seconds(), after = median(co_await time_runs(*session, feeds, options.seconds));
  const size_t known = device->tuned_schedules()->size();
  if (options.json) {
    show("{}",
         indented(Json::object(
                      {{"before_ms", before}, {"after_ms", after}, {"tuning_seconds", seconds}, {"schedules", known}})
                      .text()));
  } else {
    show("before  {:.3f} ms\nafter   {:.3f} ms\nTuning took {:.1f} s. This GPU's record has {} schedules.", before,
         after, seconds, known);
  }
  co_return kSuccess;
}

}  // namespace weft::cli
