#include "ops/lowering/lowerer.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "ir/evaluate.h"
#include "ir/index.h"
#include "ops/arrange.h"
#include "ops/lowering/bind_arguments.h"
#include "ops/lowering/table.h"
#include "ops/operator.h"

namespace weft::ops {
namespace {

// Beyond this many elements of work, reading a value back beats computing it on the host.
constexpr int64_t kMaxHostWork = 1 << 18;
constexpr int64_t kMaxProbedElements = 1 << 12;
// Apart from the numbers that a node's other requests count through, and from the arguments' slots.
constexpr uint32_t kScanRequest = UINT32_MAX, kFirstPlaceholder = 1U << 31U;

std::string describe(const Item& item) {
  if (item.kind == BundleKind::none) return "nothing";
  if (item.kind == BundleKind::handle) return "a sequence";
  if (item.kind == BundleKind::sequence) return format("a sequence of {} tensors", item.items.size());
  Extents hints;
  for (const Dim& dim : item.tensor().shape()) hints.push_back(dim.hint());
  return ir::describe(item.tensor().dtype(), hints);
}

Error at_node(const Error& error, const std::string& label, const onnx::Node& node, const std::vector<Item>& inputs) {
  std::string message = format("node {} ({}, opset {}): {}", quote(label), node.type, node.opset, error.what());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.inputs[i].empty())
      message += format("\n  input {}: {} is {}", i, quote(node.inputs[i]), describe(inputs[i]));
  }
  return {error.kind(), std::move(message)};
}

// An element of an integer tensor, if it is a constant or a size that has only been moved. Pads and shapes are often
// put together from those and one computed value.
std::optional<Dim> moved_size(const ir::Node* node, int64_t position) {
  Index index = unflatten(position, node->shape);
  while (std::ranges::all_of(index, &Dim::is_constant) && std::ranges::all_of(node->shape, &Dim::is_constant)) {
    if (node->op == Op::constant) return Dim(node->data().integer(flatten(index, node->shape).constant()));
    if (node->op == Op::sizes) return node->elements()[flatten(index, node->shape).constant()];
    auto input = node->inputs.begin();
    if (is_view(*node)) {
      index = index_before(*node, index);
    } else if (node->op == Op::concat) {
      const int axis = node->axis();
      for (; (*input)->shape[axis].is_constant() && index[axis].constant() >= (*input)->shape[axis].constant(); ++input)
        index[axis] = index[axis] - (*input)->shape[axis];
    } else {
      break;
    }
    node = *input;
  }
  return std::nullopt;
}

}  // namespace

Lowerer::Lowerer(const onnx::Model& model, const Stage& stage, LoweredStage& result,
                 const NodeErrorHandler& on_node_error)
    : model_(model), stage_(stage), result_(result), on_node_error_(on_node_error) {}

Task<> Lowerer::run(const Arguments& arguments, const LowerOptions& options) {
  for (const Bundle<Argument>& bundle : arguments) {
    for (const Argument& argument : bundle.items) {
      is_on_host_.push_back(argument.host != nullptr);
      host_inputs_.push_back(argument.host != nullptr ? *argument.host : HostTensor());
    }
  }
  const Results bound = bind_arguments(arguments, options, result_);
  auto next = bound.begin();
  for (const std::string& name : stage_.names) values_[name] = *next++;
  for (const Stage::Answer& answer : stage_.answers) {
    answers_[answer.request].assign(next, next + answer.count);
    next += answer.count;
  }

  for (size_t index = stage_.first_node; index < stage_.graph->nodes.size(); ++index) {
    try {
      requests_ = 0;
      lower_node(stage_.graph->nodes[index]);
      answers_.clear();
    } catch (Interruption& interruption) {
      co_return end_stage(index, std::move(interruption));
    }
    co_await pause(options.pauses);
  }
  result_.results = outputs_of(*stage_.graph);
  result_.ends_model = stage_.graph == &model_.graph;
}

Item Lowerer::look_up(const std::string& name) {
  if (name.empty()) return {};
  if (const auto value = values_.find(name); value != values_.end()) return value->second;
  const auto initializer = model_.initializers.find(name);
  if (initializer == model_.initializers.end()) invalid("nothing defines the value {}", quote(name));
  if (const auto* data = std::get_if<HostTensor>(&initializer->second)) return constant(graph(), *data);
  const uint32_t slot = std::get<onnx::WeightSlot>(initializer->second).index;
  return weight(graph(), slot, model_.weights[slot].dtype, model_.weights[slot].shape);
}

Results Lowerer::outputs_of(const onnx::Graph& graph) {
  Results outputs;
  for (const onnx::ValueInfo& output : graph.outputs) outputs.push_back(look_up(output.name));
  return outputs;
}

void Lowerer::lower_node(const onnx::Node& node) {
  graph().set_origin(node.number);
  std::vector<Item> inputs;
  try {
    for (const std::string& name : node.inputs) inputs.push_back(look_up(name));
    const Operator* row = find_operator(node);
    if (row == nullptr) unsupported("this operator is not supported");
    Node view(node, inputs, *this);
    const Results outputs = row->lower.single != nullptr ? Results{row->lower.single(view)} : row->lower.multiple(view);
    view.check_nothing_was_ignored();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= outputs.size() || (outputs[i].kind == BundleKind::tensor && !outputs[i].tensor())) {
        unsupported("output {} is not available; export the node without it", i);
      }
      values_[node.outputs[i]] =
          outputs[i].kind == BundleKind::tensor ? with_short_sizes(outputs[i].tensor()) : outputs[i];
    }
  } catch (const Error& error) {
    fail_at(node, inputs, error);
  } catch (const std::logic_error& error) {
    fail_at(node, inputs, {ErrorKind::bad_model, format("the node is malformed ({})", error.what())});
  }
}

void Lowerer::fail_at(const onnx::Node& node, const std::vector<Item>& inputs, const Error& error) {
  if (!on_node_error_) throw at_node(error, model_.node_labels[node.number], node, inputs);
  on_node_error_(node, error);
  const bool has_input = !inputs.empty() && inputs[0].kind == BundleKind::tensor;
  for (const std::string& name : node.outputs) {
    if (!name.empty()) values_[name] = has_input ? inputs[0] : scalar(graph(), DType::f32, 0);
  }
}

void Lowerer::end_stage(size_t node_index, Interruption interruption) {
  std::set<std::string> needed;
  for (const onnx::Node& node : std::span(stage_.graph->nodes).subspan(node_index)) {
    needed.insert(node.inputs.begin(), node.inputs.end());
    needed.insert(node.captures.begin(), node.captures.end());
  }
  for (const onnx::ValueInfo& output : stage_.graph->outputs) needed.insert(output.name);

  Stage next{.graph = stage_.graph, .first_node = node_index};
  for (const std::string& name : needed) {
    if (!values_.contains(name)) continue;
    next.names.push_back(name);
    result_.results.push_back(values_[name]);
  }
  for (const auto& [request, answer] : answers_) {
    next.answers.push_back({request, static_cast<uint32_t>(answer.size())});
    result_.results.insert(result_.results.end(), answer.begin(), answer.end());
  }
  next.answers.push_back(interruption.answer);
  result_.results.insert(result_.results.end(), interruption.operands.begin(), interruption.operands.end());
  result_.interruption = Break{interruption.request, std::move(interruption.body), interruption.operands.size(),
                               std::move(next), interruption.state_count};
}

Lowerer::Request Lowerer::next_request() {
  if (depth_ > 0) return {0, nullptr};
  const auto answer = answers_.find(requests_);
  return {requests_++, answer == answers_.end() ? nullptr : &answer->second};
}

Signature::Probe Lowerer::host_formula(Value x, const Request& request) const {
  const Value source = request.answer != nullptr ? request.answer->front().tensor() : x;
  Signature::Probe probe{source.node(), {}, result_.symbols->guards().size(), {}};
  int64_t work = 0;
  for (const ir::Node* node : reachable({source.node()})) {
    if (node->op == Op::input) probe.slots.push_back(node->slot());
    work += node->op == Op::constant ? 0 : node->size().hint();
    const bool is_random = node == seeded_draw_.node() || node == unseeded_draw_.node();
    const bool needs_gpu = is_random || node->op == Op::weight || is_product(*node) ||
                           (node->op == Op::input && (node->slot() >= kFirstPlaceholder || !is_on_host_[node->slot()]));
    if (needs_gpu || work > kMaxHostWork) throw Interruption{Break::Request::read, {}, {x}, {request.number, 1}};
  }
  return probe;
}

Value Lowerer::on_host(Value x) { return host_formula(x, next_request()).node; }

HostTensor Lowerer::probe(Value x, const Request& request, bool exact) {
  if (x.size().hint() > kMaxProbedElements)
    unsupported("{} elements decide a shape, which is too many", x.size().hint());
  for (const Dim& dim : x.shape()) fixed(dim);
  Signature::Probe probe = host_formula(x, request);
  HostTensor value = evaluate({probe.node}, {.symbols = result_.symbols->hints(), .inputs = host_inputs_})[0];
  if (exact) probe.expected = value;
  result_.signature.probes.push_back(std::move(probe));
  return value;
}

std::vector<Dim> Lowerer::symbolic_elements(Value x) {
  const Request request = next_request();
  if (is_float(x.dtype())) x = cast(x, DType::i64);
  if (std::optional<std::vector<Dim>> known = known_elements(x)) return std::move(*known);
  if (const auto earlier = probed_.find(x.node()); earlier != probed_.end()) return earlier->second;
  const HostTensor value = probe(x, request, false);
  std::vector<Dim> elements;
  for (int64_t i = 0; i < value.size(); ++i) {
    const int64_t element = value.integer(i);
    std::string name = format("node{}.{}.{}", x.node()->origin, request.number, i);
    if (const std::optional<Dim> size = moved_size(x.node(), i)) {
      result_.symbols->add(std::move(name), element, std::nullopt);  // The probe still gives it.
      elements.push_back(*size);
      continue;
    }
    const Dim symbol = element_symbol(*result_.symbols, std::move(name), element);
    // These two stand for "all the rest", which no arithmetic should see as a variable.
    const bool is_endless = element >= INT32_MAX || element <= INT32_MIN;
    elements.push_back(is_endless ? fixed(symbol) : symbol);
  }
  return probed_[x.node()] = elements;
}

HostTensor Lowerer::exact_elements(Value x) {
  const Request request = next_request();
  if (x.node()->op == Op::constant) return x.node()->data();
  const std::optional<std::vector<Dim>> known = x.size() == 0 ? std::vector<Dim>() : known_elements(x);
  if (!known) return probe(x, request, true);
  std::vector<int64_t> values;
  for (const Dim& element : *known) values.push_back(fixed(element));
  return HostTensor::from_integers(x.dtype(), {std::ssize(values)}, values);
}

Item Lowerer::ask(Break::Request kind, const std::function<std::vector<Item>()>& operands) {
  const Request request = next_request();
  if (request.answer != nullptr) return request.answer->front();
  std::vector<Item> given = operands();
  throw Interruption{kind, {}, std::move(given), {request.number, 1}};
}

void Lowerer::check_range(const onnx::Node& node, Value x, const Dim& least, const Dim& most, const char* what,
                          const char* remedy) {
  std::string subject = format("node {} ({}): the {}", quote(model_.node_labels[node.number]), node.type, what);
  result_.checks.add({x, least, most, node.number, std::move(subject), remedy});
}

Value Lowerer::draw(const onnx::Node& node, bool is_seeded) {
  if (!seeded_draw_) {
    result_.signature.first_draw = result_.symbols->hints().size();
    seeded_draw_ = size_scalar(graph(), DType::u32, result_.symbols->add("seeded_draw", 0, 0));
    unseeded_draw_ = size_scalar(graph(), DType::u32, result_.symbols->add("unseeded_draw", 0, 0));
    for (const Value drawn : {seeded_draw_, unseeded_draw_}) result_.checks.add_random(drawn.node());
  }
  ++draws_;
  // An unrolled body lowers one node many times, and each step needs numbers of its own.
  const uint32_t step = draw_counts_[node.number]++ * 0x9e3779b9U;
  return (is_seeded ? seeded_draw_ : unseeded_draw_) + step;
}

Lowerer::Interruption Lowerer::to_subgraph(Break::Request kind, const Request& request, const onnx::Node& caller,
                                           const onnx::Graph& body, std::vector<Item> operands, size_t result_count) {
  for (const std::string& name : caller.captures) operands.push_back(look_up(name));
  return {kind,
          entry_stage(body, caller.captures),
          std::move(operands),
          {request.number, static_cast<uint32_t>(result_count)}};
}

Results Lowerer::call(const onnx::Node& caller, const onnx::Graph& body, const std::vector<Item>& arguments) {
  if (arguments.size() != body.inputs.size())
    invalid("the subgraph takes {} inputs, not {}", body.inputs.size(), arguments.size());
  const Request request = next_request();
  if (request.answer != nullptr) return *request.answer;
  for (size_t i = 0; i < arguments.size(); ++i) values_[body.inputs[i].name] = arguments[i];
  ++depth_;
  try {
    for (const onnx::Node& node : body.nodes) lower_node(node);
  } catch (const Interruption&) {
    --depth_;
    throw to_subgraph(Break::Request::call, request, caller, body, arguments, body.outputs.size());
  }
  --depth_;
  graph().set_origin(caller.number);
  return outputs_of(body);
}

Results Lowerer::repeat(const onnx::Node& caller, const onnx::Graph& body, const std::vector<Item>& arguments) {
  if (arguments.size() < 2 || arguments.size() != body.inputs.size() || body.outputs.size() + 1 < body.inputs.size()) {
    invalid("the body's {} inputs and {} outputs do not suit {} inputs", body.inputs.size(), body.outputs.size(),
            arguments.size());
  }
  const Request request = next_request();
  if (request.answer != nullptr) return *request.answer;
  throw to_subgraph(Break::Request::repeat, request, caller, body, arguments, body.outputs.size() - 1);
}

void Lowerer::scan(const onnx::Node& caller, const onnx::Graph& body, std::vector<Item> operands, size_t states) {
  Interruption interruption = to_subgraph(Break::Request::scan, {kScanRequest, nullptr}, caller, body,
                                          std::move(operands), body.outputs.size());
  interruption.state_count = states;
  throw Interruption(std::move(interruption));
}

const Results* Lowerer::scan_results() const {
  const auto answer = answers_.find(kScanRequest);
  return depth_ == 0 && answer != answers_.end() ? &answer->second : nullptr;
}

std::optional<Lowerer::Formula> Lowerer::formula_of(const onnx::Node& caller, const onnx::Graph& body,
                                                    const std::vector<Value>& examples) {
  std::optional<Formula> formula = Formula();
  for (const Value like : examples)
    formula->inputs.push_back(input(graph(), kFirstPlaceholder + placeholders_++, like.dtype(), like.shape()));
  const size_t real_checks = checks().count();
  const uint32_t real_draws = draws_;
  ++depth_;
  try {
    formula->outputs = call(caller, body, {formula->inputs.begin(), formula->inputs.end()});
    formula->has_effects = checks().count() != real_checks || draws_ != real_draws;
  } catch (const Interruption&) {
    formula.reset();
    graph().set_origin(caller.number);
  }
  --depth_;
  checks().truncate(real_checks);
  return formula;
}

}  // namespace weft::ops
