#include "runtime/executor.h"

#include <algorithm>
#include <numeric>

#include "ir/evaluate.h"
#include "passes/refusal.h"
#include "runtime/state/cache.h"
#include "runtime/state/handles.h"
#include "runtime/state/in_place.h"

namespace weft::runtime {
namespace {

using Request = ops::Break::Request;

const Tensor* past_of(const Variant::Append& append, const std::vector<const StageValue*>& inputs) {
  return append.past ? &inputs[*append.past]->tensor : nullptr;
}

// What the replay will make of each cache. The layers share the formulas of their rows' lengths.
std::vector<Cache::Step> cache_steps(const Replay& replay, const std::vector<const StageValue*>& inputs) {
  std::map<const ir::Node*, ir::HostTensor> computed;
  std::vector<Cache::Step> steps;
  steps.reserve(replay.variant().appends.size());
  for (const Variant::Append& append : replay.variant().appends) {
    const ir::Extents shape = ir::evaluate(append.node->shape, replay.symbols());
    const auto lengths = [&](const ir::Node* node, int64_t same) {
      Cache::Lengths rows(shape[0], same);
      if (node == nullptr) return rows;
      if (!computed.contains(node)) {
        std::vector<ir::HostTensor> data;
        for (const StageValue* input : inputs) data.push_back(input->tensor.host.value_or(ir::HostTensor()));
        computed[node] = ir::evaluate({node}, {.symbols = replay.symbols(), .inputs = data})[0];
      }
      const ir::HostTensor& values = computed[node];
      for (int64_t i = 0; i < shape[0]; ++i)
        rows[i] = std::clamp<int64_t>(values.integer(i % values.size()), 0, shape.end()[-2]);
      return rows;
    };
    steps.push_back({past_of(append, inputs), append.node->dtype, shape,
                     lengths(append.starts, shape.end()[-2] - append.added.evaluate(replay.symbols())),
                     lengths(append.ends, shape.end()[-2]), append.starts != nullptr});
  }
  return steps;
}

Task<int64_t> read_scalar(ir::Bundle<StageValue> value, int64_t fallback) {
  if (value.kind == ir::BundleKind::none) co_return fallback;
  if (value.items.size() != 1 || ir::element_count(value.tensor().tensor.shape) != 1)
    invalid("a Loop's trip count and condition must be single values");
  const ir::HostTensor data = co_await download(value.tensor().tensor);
  co_return data.integer(0);
}

// In the rank that the body declares.
StageValue loop_variable(const onnx::ValueInfo& info, ir::DType dtype, int64_t value) {
  return {ir::HostTensor::from_integers(dtype, ir::Extents(info.shape ? info.shape->size() : 0, 1), {value}), nullptr};
}

// A host times all that it is given in one submission.
Task<std::vector<double>> time_dispatches(const Replay& replay, Device& device) {
  const plan::Launches& plan = replay.launches();
  const std::vector<size_t> whole = {replay.dispatches().size()};
  std::vector<double> milliseconds;
  for (const size_t end : plan.work.cost <= plan.submission_limit ? whole : plan.submission_ends) {
    const std::vector<double> times = co_await device.time(replay.dispatches().first(end).subspan(milliseconds.size()));
    milliseconds.insert(milliseconds.end(), times.begin(), times.end());
  }
  device.pace().note_time(plan.work, std::accumulate(milliseconds.begin(), milliseconds.end(), 0.0) / 1000);
  co_return milliseconds;
}

}  // namespace

Task<StageValues> Executor::run_graph(const ops::Stage& entry, StageValues arguments,
                                      const std::vector<Destination>& destinations) {
  // The latest variant owns the description of the stage after it.
  std::shared_ptr<Replay> replay;
  for (const ops::Stage* stage = &entry;;) {
    check_abort(abort_);
    const ops::Arguments described = arguments_of(arguments);
    std::shared_ptr<Replay> prepared = co_await variants_.prepare(*stage, described, abort_);
    replay = std::move(prepared);
    variants_.note_use(*replay);
    const std::optional<ops::Break>& interruption = replay->variant().stage.interruption;
    if (!interruption) co_return co_await run_stage(*replay, arguments, destinations);

    std::vector<Destination> between(replay->variant().results.size(), Destination::gpu);
    if (interruption->request == Request::read) between.back() = Destination::host;
    StageValues results = co_await run_stage(*replay, arguments, between);
    arguments = std::move(results);
    stage = &interruption->next;
    const onnx::Node& node = stage->graph->nodes[stage->first_node];
    if (interruption->request == Request::read) {
      Tensor& value = arguments.back().items[0].tensor;
      if (observer_ != nullptr && observer_->replace_read) value = observer_->replace_read(node, *replay, *value.host);
      continue;
    }

    StageValues operands(arguments.end() - static_cast<std::ptrdiff_t>(interruption->operand_count), arguments.end());
    arguments.resize(arguments.size() - operands.size());
    if (interruption->body.graph == nullptr) {
      arguments.push_back(serve_handle(interruption->request, std::move(operands), variants_.label_of(node)));
      continue;
    }
    between.assign(interruption->body.graph->outputs.size(), Destination::gpu);
    std::optional<int64_t> iterations;
    if (interruption->request == Request::repeat && observer_ != nullptr && observer_->decide_iterations)
      iterations = observer_->decide_iterations(node, *interruption->body.graph, operands);
    Task<StageValues> call = interruption->request == Request::call
                                 ? run_graph(interruption->body, std::move(operands), between)
                             : interruption->request == Request::scan
                                 ? run_scan(interruption->body, std::move(operands), interruption->state_count)
                                 : run_loop(interruption->body, std::move(operands), iterations);
    const StageValues answers = co_await call;
    arguments.insert(arguments.end(), answers.begin(), answers.end());
  }
}

Task<std::vector<Tensor>> Executor::feed(Replay& replay, const std::vector<const StageValue*>& inputs,
                                         Replay::Attachments attached) {
  const std::vector<Cache::Step> steps = cache_steps(replay, inputs);
  if (!steps.empty()) co_await Cache::make_room(steps, resources_);

  std::vector<Copy> copies;
  std::vector<Tensor> caches;
  caches.reserve(steps.size());
  for (const Cache::Step& step : steps) {
    const kernels::TensorId tensor = replay.variant().appends[caches.size()].tensor;
    attached[tensor] = caches.emplace_back(Cache::extend(step, resources_, copies)).gpu;
  }
  for (const auto [tensor, slot] : replay.variant().inputs) {
    if (is_read_in_place(replay, tensor, inputs[slot]->tensor)) attached[tensor] = inputs[slot]->tensor.gpu;
  }
  replay.attach(attached);
  for (const auto [tensor, slot] : replay.variant().inputs) {
    if (!attached.contains(tensor))
      transfer(resources_.device(), inputs[slot]->tensor, replay.segments(tensor), copies);
  }
  if (!copies.empty()) resources_.device().submit({}, copies);
  co_return caches;
}

std::shared_ptr<IndexReport> Executor::collect_report(const Replay& replay, Collector& collector) const {
  const Variant& variant = replay.variant();
  if (!variant.index_report) return nullptr;
  const auto& checks = variant.stage.checks.on_gpu();
  const ir::Extents shape = {std::ssize(*checks)};
  const std::vector<BufferRange> segments = replay.segments(*variant.index_report);
  Tensor words = collector.has_reads() ? collector.collect_on_host(ir::DType::u32, shape, segments)
                                       : collector.collect(ir::DType::u32, shape, segments, Destination::gpu);
  return std::make_shared<IndexReport>(IndexReport{std::move(words), checks, replay.symbols()});
}

Task<StageValues> Executor::run_stage(Replay& replay, const StageValues& arguments,
                                      const std::vector<Destination>& destinations) {
  std::vector<const StageValue*> inputs;
  for (const ir::Bundle<StageValue>& argument : arguments) {
    for (const StageValue& item : argument.items) inputs.push_back(&item);
  }
  const Replay::Attachments written = buffers_for_next_run(replay, destinations, resources_);
  const std::vector<Tensor> caches = co_await feed(replay, inputs, written);

  std::span<const Dispatch> pending = replay.dispatches();
  resources_.stats().dispatches += pending.size();
  std::vector<double> milliseconds;
  if (observer_ != nullptr) replay.refresh(pending.size());
  if (observer_ != nullptr && observer_->times_dispatches && !pending.empty()) {
    milliseconds = co_await time_dispatches(replay, resources_.device());
    pending = {};
  }
  if (observer_ != nullptr && observer_->run_dispatches) {
    co_await observer_->run_dispatches(replay);
    pending = {};
  }
  if (observer_ != nullptr && observer_->on_stage) observer_->on_stage(replay, milliseconds);
  Pace& pace = resources_.device().pace();
  const Pace::Lap lap = pace.begin(pending.empty() ? plan::Work{} : replay.launches().work);
  // Early submissions get an idle GPU started. A token that is submitted ahead saves their cost.
  const bool goes_at_once =
      lap.is_behind_others && replay.adds_fixed_entries() && lap.work.cost <= pace.submission_limit();
  // The last submission also carries the copies.
  for (size_t submitted = 0; const size_t end : replay.launches().submission_ends) {
    if (goes_at_once || end - submitted >= pending.size()) break;
    replay.refresh(end);
    resources_.device().submit(pending.first(end - submitted), {});
    pending = pending.subspan(end - submitted);
    submitted = end;
  }
  replay.refresh(replay.dispatches().size());

  Collector collector(resources_, allocate_outer_, meanwhile_);
  const std::vector<Variant::Append>& appends = replay.variant().appends;
  StageValues results(destinations.size());
  passes::Refusals refusals;
  for (size_t i = 0; i < results.size(); ++i) {
    if (destinations[i] == Destination::nowhere) continue;
    results[i] = replay.variant().results[i].map([&](const Variant::Result& result) -> StageValue {
      const ir::Node& node = *result.node;
      if (node.op == ir::Op::input)
        return {inputs[node.slot()]->tensor, result.provenance, inputs[node.slot()]->sequence};
      if (result.tensor && replay.variant().program.tensors[*result.tensor].is_cache) {
        const auto append = std::ranges::lower_bound(appends, *result.tensor, {}, &Variant::Append::tensor);
        Tensor cache = padded(caches[append - appends.begin()], node.dim(-2).evaluate(replay.symbols()));
        const Tensor* past = past_of(*append, inputs);
        const bool follows_past = past != nullptr && cache.filled.empty() &&
                                  length_of(*past) + append->added.evaluate(replay.symbols()) == length_of(cache);
        return {collector.collect_cache(std::move(cache), follows_past ? past : nullptr, destinations[i]),
                result.provenance};
      }
      ir::Extents shape = ir::evaluate(node.shape, replay.symbols());
      if (result.tensor && destinations[i] == Destination::next_run && written.contains(*result.tensor))
        return {{node.dtype, std::move(shape), written.at(*result.tensor)}, result.provenance};
      if (result.tensor) {
        StageValue item{{}, result.provenance};
        refusals.attempt(node.origin, [&] {
          item.tensor =
              collector.collect(node.dtype, std::move(shape), replay.segments(*result.tensor), destinations[i]);
        });
        return item;
      }
      return {node.inputs.empty() ? ir::evaluate_node(node, {}, {.symbols = replay.symbols()})
                                  : ir::HostTensor(node.dtype, std::move(shape)),
              result.provenance};
    });
  }
  refusals.throw_if_any();
  const bool is_plain = observer_ == nullptr || (!observer_->times_dispatches && !observer_->run_dispatches);
  const std::shared_ptr<IndexReport> report = collect_report(replay, collector);
  const bool waits = collector.has_reads(), is_timed = waits || pace.wants_time_of(lap.work);
  if (is_plain) replay.note_run();
  co_await backlog_.finish_stage(collector, pending, is_plain ? &replay : nullptr, report);
  if (is_timed && !waits) co_await resources_.device().finish();
  if (is_timed) pace.end(lap);

  for (size_t i = 0; i < results.size(); ++i) {
    for (StageValue& item : results[i].items) {
      Tensor& tensor = item.tensor;
      const bool is_wanted = destinations[i] == Destination::host;
      if (is_wanted && !tensor.host && !tensor.new_entries && !tensor.outer) tensor.host = co_await download(tensor);
    }
  }
  co_return results;
}

Task<StageValues> Executor::run_loop(const ops::Stage& body, StageValues operands, std::optional<int64_t> iterations) {
  const std::vector<onnx::ValueInfo>& inputs = body.graph->inputs;
  const size_t carried = inputs.size() - 2;
  std::vector<Destination> destinations(body.graph->outputs.size(), Destination::gpu);
  destinations[0] = Destination::host;
  StageValues answers(destinations.size() - 1, ir::Bundle<StageValue>::sequence({}));

  const int64_t trips = co_await read_scalar(operands[0], INT64_MAX);
  int64_t goes_on = co_await read_scalar(operands[1], 1);
  ++running_loops_;
  for (int64_t iteration = 0; iterations ? iteration < *iterations : iteration < trips && goes_on != 0; ++iteration) {
    operands[0] = loop_variable(inputs[0], ir::DType::i64, iteration);
    operands[1] = loop_variable(inputs[1], ir::DType::boolean, 1);
    for (size_t i = 0; i < carried; ++i) forget_elements(operands[i + 2]);
    for (ir::Bundle<StageValue>& operand : operands) sequence_to_handle(operand);
    const StageValues results = co_await run_graph(body, operands, destinations);
    goes_on = co_await read_scalar(results[0], 1);
    std::copy_n(results.begin() + 1, carried, operands.begin() + 2);
    for (size_t i = carried; i < answers.size(); ++i) {
      if (results[i + 1].kind != ir::BundleKind::tensor) invalid("a Loop's scan outputs must be tensors");
      answers[i].items.push_back(results[i + 1].tensor());
    }
    if (iteration % kIterationsInFlight == kIterationsInFlight - 1) co_await backlog_.drain();
  }
  std::copy_n(operands.begin() + 2, carried, answers.begin());
  if (--running_loops_ == 0) std::ranges::for_each(answers, handle_to_sequence);
  co_return answers;
}

}  // namespace weft::runtime
