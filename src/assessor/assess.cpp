#include "assessor/assess.h"

#include <algorithm>

#include "assessor/config.h"
#include "assessor/largest.h"
#include "assessor/measuring/measure.h"
#include "assessor/measuring/stopwatch.h"
#include "assessor/planning.h"
#include "assessor/repository.h"

namespace weft::assessor {
namespace {

void check_options(const Options& options) {
  static constexpr int64_t kLargestSize = INT32_MAX;
  const auto check = [](const std::string& what, int64_t value) {
    if (value < 0 || value > kLargestSize)
      fail(ErrorKind::bad_input, "{} cannot be {}; use 0 to {}", what, value, kLargestSize);
  };
  for (const auto& [name, size] : options.dims) check("the dimension " + quote(name), size);
  for (const auto& [node, value] : options.hints) check("the hint for " + quote(node), value);
  for (const int64_t size : {options.batch, options.tokens, options.context, options.image_size}) check("a size", size);
  if (!(options.seconds >= 0)) fail(ErrorKind::bad_input, "the time budget must be 0 seconds or more");
}

// A profile may be written by hand, and the compiler relies on what WebGPU guarantees.
void check_target(const ir::Target& target) {
  const ir::Limits &given = target.limits, least;
  const auto is_size = [](uint32_t size) { return std::has_single_bit(size) && size <= 128; };
  const auto is_matrix = [&](const ir::SubgroupMatrix& tile) {
    return is_size(tile.m) && is_size(tile.n) && is_size(tile.k);
  };
  if (given.max_buffer_size < least.max_buffer_size || given.max_binding_size < least.max_binding_size ||
      given.max_storage_buffers < least.max_storage_buffers ||
      given.max_workgroup_memory < least.max_workgroup_memory || given.max_invocations < least.max_invocations ||
      given.max_workgroups_per_dimension < least.max_workgroups_per_dimension)
    fail(ErrorKind::bad_input, "the profile has a limit below WebGPU's default, which every device offers; raise it");
  const bool has_subgroups = target.max_subgroup_size != 0 || !target.subgroup_matrices.empty();
  if (has_subgroups && !(is_size(target.min_subgroup_size) && is_size(target.max_subgroup_size) &&
                         std::ranges::all_of(target.subgroup_matrices, is_matrix)))
    fail(ErrorKind::bad_input, "the profile has an impossible subgroup size; use powers of two up to 128");
}

// A misspelt name must not pass for an answer about the sizes that were meant.
void check_names(const onnx::Model& model, const Options& options) {
  std::set<std::string> inputs, dims;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    inputs.insert(input.name);
    for (const onnx::Dimension& dim : input.shape.value_or(std::vector<onnx::Dimension>())) dims.insert(dim.name);
  }
  dims.erase("");
  const auto check = [](const std::string& name, const std::set<std::string>& known, std::string_view what) {
    if (known.contains(name)) return;
    fail(ErrorKind::bad_input, "the model has no {} {}; it has {}", what, quote(name),
         known.empty() ? "none" : join(known, ", ", quote));
  };
  for (const auto& [name, tensor] : options.inputs) check(name, inputs, "input");
  for (const auto& [name, size] : options.dims) check(name, dims, "free dimension");
  for (const auto& [node, value] : options.hints) {
    if (node != kEveryLength && std::ranges::count(model.node_labels, node) == 0)
      fail(ErrorKind::bad_input, "the model has no node {} to take a hint", quote(node));
  }
}

// The work on one model.
class Assessor {
 public:
  // A repository's files start from its `configured` sizes. Any other looks for its own only if sizes of 1 fail.
  Assessor(Subject subject, RangeReader& reader, const runtime::Sizes* configured, Report& report)
      : subject_(std::move(subject)),
        reader_(reader),
        configured_(configured != nullptr ? std::optional(*configured) : std::nullopt),
        report_(report),
        scenario_(graph(), subject_.options, configured != nullptr ? Scenario::Guess::typical : Scenario::Guess::ones,
                  configured != nullptr ? *configured : runtime::Sizes()) {}

  Task<> make_plans() {
    const Stopwatch stopwatch;
    Outcome outcome = co_await plan_first(scenario_);
    first_plan_ms_ = stopwatch.milliseconds();
    if (!outcome.plan && !scenario_.guesses().empty()) co_await try_other_sizes(outcome, Scenario::Guess::typical);
    if (!outcome.plan && outcome.may_blame_shapes) co_await try_other_sizes(outcome, Scenario::Guess::any_batch);
    scenario_.describe(report_);
    const std::string& missing = subject_.model->missing_file();
    if (!missing.empty() && !outcome.plan && outcome.may_blame_shapes) {
      invalid("{} keeps small tensors that decide its shapes in {}, which could not be read; provide that file",
              report_.model, quote(missing));
    }
    if (!outcome.plan && outcome.may_blame_shapes) report_.needed_inputs = made_up_parameters(subject_, scenario_);
    if (outcome.doubtful_hint) report_.needed_hints = {*outcome.doubtful_hint};
    report_.plan = outcome.plan;
    report_.blockers = outcome.blockers;
    report_.hints = outcome.hints;
    report_.notes.insert(report_.notes.end(), outcome.warnings.begin(), outcome.warnings.end());
    if (!outcome.plan) co_return;

    generation_ = scenario_.as_generation();
    if (generation_ && !scenario_.generates()) outcome = co_await plan(subject_, *generation_);
    if (!outcome.plan) generation_.reset();
    if (generation_) {
      report_.generation = Generation{generation_->tokens(), generation_->context(),
                                      generation_->cache_bytes_per_token(), outcome.plan->total_bytes};
    }
    if (subject_.options.memory_budget != 0)
      report_.largest = co_await find_largest(subject_, generation_.value_or(scenario_));
    if (!outcome.blockers.empty()) generation_.reset();
  }

  // What the device refuses becomes a blocker.
  Task<> try_on(std::shared_ptr<runtime::PipelineKeeper> device, double milliseconds) {
    const uint64_t needed = report_.plan->total_bytes, available = subject_.options.free_host_memory;
    // A software device is granted any amount, and then the system ends the process that touches it.
    if (subject_.info.software && available != 0 && needed > available) {
      report_.blockers.push_back(
          {.message = format("it needs {} of memory, and the machine has {} free; use smaller inputs or weights",
                             format_bytes(needed), format_bytes(available))});
      co_return;
    }
    std::string step = format("allocating {}", format_bytes(needed));
    try {
      const std::shared_ptr<StandInDevice> stand_in = subject_.stand_in(device);
      co_await stand_in->try_memory(report_.plan->buffers);
      step = "running";
      co_await time(device, milliseconds);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device && error.kind() != ErrorKind::unsupported) throw;
      report_.blockers.push_back({.message = format("{} failed: {}", step, error.what())});
    }
  }

 private:
  const onnx::Graph& graph() const { return subject_.model->model().graph; }

  Task<Outcome> plan_first(Scenario& scenario) const {
    if (scenario.guesses_cache()) scenario = scenario.with_sizes(solve_guesses(subject_, scenario).sizes);
    co_return co_await plan(subject_, scenario);
  }

  // WebAssembly runs slowly at first. A real load would meet that, and here the first plan has.
  Task<double> cold_start_ms() const {
    Scenario scenario = first_scenario_;
    const Stopwatch stopwatch;
    co_await plan_first(scenario);
    co_return std::max(first_plan_ms_ - stopwatch.milliseconds(), 0.0);
  }

  // A size that nobody gave may be what is wrong.
  Task<> try_other_sizes(Outcome& outcome, Scenario::Guess guess) {
    const bool doubts_batch = guess == Scenario::Guess::any_batch;
    if (doubts_batch && !scenario_.guesses_batch()) co_return;
    if (!configured_) configured_ = co_await configured_sizes(reader_);
    const Scenario typical(graph(), subject_.options, guess, *configured_);
    const runtime::SolvedSizes solved = solve_guesses(subject_, typical);
    const Scenario sized = typical.with_sizes(solved.sizes);
    Outcome other = co_await plan(subject_, sized);
    const bool is_better = other.plan || other.blockers.size() < outcome.blockers.size() ||
                           (outcome.may_blame_shapes && !other.may_blame_shapes) ||
                           (other.doubtful_hint && !outcome.doubtful_hint);
    // Nearly every node asks about the batch, so that alone is no reason to doubt it.
    if (doubts_batch && !is_better) co_return;
    report_.needed_dims = other.may_blame_shapes ? solved.in_doubt : std::vector<std::string>();
    if (!is_better && report_.needed_dims.empty()) co_return;
    outcome = std::move(other);
    scenario_ = sized;
  }

  Task<> time(std::shared_ptr<runtime::PipelineKeeper> device, double milliseconds) {
    const bool needs_two = generation_ && !scenario_.generates();
    if (needs_two) milliseconds /= 2;
    Measurement times = co_await measure(subject_, scenario_, device, milliseconds);
    times.load.milliseconds += co_await cold_start_ms();
    report_.load = times.load;
    report_.first_run = times.first_run;
    report_.steady_run = times.next_token.value_or(times.steady_run);
    if (!generation_) co_return;
    if (needs_two) times = co_await measure(subject_, *generation_, device, milliseconds);
    report_.generation->first_token = times.steady_run;
    report_.generation->next_token = times.next_token;
  }

  Subject subject_;
  RangeReader& reader_;
  std::optional<runtime::Sizes> configured_;
  Report& report_;
  Scenario scenario_, first_scenario_ = scenario_;
  std::optional<Scenario> generation_;
  double first_plan_ms_ = 0;
};

// What the assessments of one call share.
struct Inquiry {
  Task<Report> assess_file(std::shared_ptr<RangeReader> reader, const runtime::Sizes* configured,
                           double seconds) const {
    Report report{.model = reader->name(), .device = profile.info.name, .memory_budget = options.memory_budget};
    Subject subject{nullptr, profile.info, options, check_abort};
    try {
      subject.model = co_await Weightless::fetch(reader, check_abort);
    } catch (const Error& error) {
      // One file of a repository that cannot be read rules out only its type.
      if (error.kind() != ErrorKind::unsupported && (configured == nullptr || error.kind() != ErrorKind::bad_model))
        throw;
      report.blockers.push_back({.message = error.what()});
      co_return report;
    }
    subject.model->describe(report);
    if (options.keeps_copy) report.weightless_copy = subject.model->copy();
    // A name may be meant for another of the pipeline's files.
    if (configured == nullptr) check_names(subject.model->model(), options);
    Assessor assessor(std::move(subject), *reader, configured, report);
    co_await assessor.make_plans();
    if (device && report.runs()) co_await assessor.try_on(device, 1000 * seconds);
    co_return report;
  }

  Task<> assess_repository(std::shared_ptr<RangeReader> reader, double seconds, std::vector<Report>& reports) const {
    const std::vector<Edition> editions = co_await list_editions(*reader);
    const runtime::Sizes configured = co_await configured_sizes(*reader);
    for (const Edition& edition : editions) {
      const double share = seconds / static_cast<double>(editions.size() * edition.files.size());
      std::vector<Report> parts;
      for (const std::string& file : edition.files)
        parts.push_back(co_await assess_file(file_in(reader, file), &configured, share));
      reports.push_back(combine(reader->name(), edition, parts, profile.info.target));
    }
  }

  const Profile& profile;
  std::shared_ptr<runtime::PipelineKeeper> device;
  const Options& options;
  std::function<void()> check_abort;
};

}  // namespace

Task<std::vector<Report>> assess(std::vector<std::shared_ptr<RangeReader>> models, Profile profile,
                                 std::shared_ptr<runtime::PipelineKeeper> device, Options options) {
  if (models.empty()) fail(ErrorKind::bad_input, "there is no model to assess; name at least one");
  check_options(options);
  if (!device) check_target(profile.info.target);
  if (options.memory_budget == 0) options.memory_budget = profile.memory;
  const std::function<void()> check_abort = [&options] {
    if (options.should_stop && options.should_stop()) fail(ErrorKind::aborted, "aborted");
  };

  const Inquiry inquiry{profile, device, options, check_abort};
  const double seconds = options.seconds / static_cast<double>(models.size());
  std::vector<Report> reports;
  for (const std::shared_ptr<RangeReader>& reader : models) {
    if (is_repository(reader->name())) {
      co_await inquiry.assess_repository(reader, seconds, reports);
    } else {
      reports.push_back(co_await inquiry.assess_file(reader, nullptr, seconds));
    }
  }
  rank(reports);
  co_return reports;
}

}  // namespace weft::assessor
