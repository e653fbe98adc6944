#include "ir/recurrent.h"

#include "kernels/emit/element_hooks.h"
#include "kernels/emit/memory.h"
#include "kernels/primitives/map.h"

namespace weft::kernels {
namespace {

void define_activation(Shader& shader, const char* name, const Activation& activation, float clip) {
  using kir::real;
  const Value x = kir::named("x", kir::kF32);
  const Value bounded = clip > 0 ? call("clamp", kir::kF32, {x, real(-clip), real(clip)}) : x;
  const Values arguments = {static_cast<int64_t>(activation.kind), real(activation.alpha), real(activation.beta),
                            bounded};
  Body(shader, name, {x}).finish(call("activate", kir::kF32, arguments));
}

// Every step reads all the weights, so they are first unpacked into the order in which it reads them.
void define_weights(Shader& shader, const Node& weights) {
  const TensorId tensor = shader.job().program.add_tensor(nullptr, DType::f32, weights.shape);
  emit_copy(shader.job(), &weights, tensor);

  const Runs runs = {1, 1, 1};
  const Dim& gates = weights.shape.back();
  const Expr unit = flatten(index_of_arguments(weights.shape, runs), std::span(weights.shape).first(3));
  std::vector<Expr> addresses;
  for (int64_t gate = 0; gate < gates.constant(); ++gate) addresses.push_back(unit * gates + gate);
  Body body(shader, "weights", arguments_for(runs));
  Values values = load(body, tensor, addresses);
  values.resize(4, kir::real(0));
  body.finish(vector_of(values));
}

void emit_recurrent(const Job& job, const Schedule& schedule) {
  const Node& node = *job.group.root;
  const auto& recurrence = std::get<Recurrence>(node.attributes);
  const int64_t units = node.shape[4].constant(), most_units = job.target().limits.max_workgroup_memory / 4;
  if (units > most_units)
    unsupported("a recurrent layer has {} hidden units, and this device has room for {}", units, most_units);
  const int64_t each = divide_up<int64_t>(units, std::min(job.target().limits.max_invocations, 512U));
  const int64_t threads = divide_up(units, each);

  Shader shader(job, schedule);
  shader.include("recurrent");
  shader.define("THREADS", threads);
  shader.define("EACH", each);
  shader.define("UNITS", units);
  shader.define("GATES", recurrence.gates());
  shader.define("STATES", recurrence.states());
  shader.define("RESETS_FIRST", recurrence.cell == Cell::gru ? 1 : 0);
  shader.define("IS_COUPLED", recurrence.cell == Cell::lstm_coupled ? 1 : 0);
  const Dim sequences = node.shape[0] * node.shape[2];
  shader.define_size("sequence_count", sequences);
  shader.define_size("batch_size", node.shape[2]);
  define_activation(shader, "gate", recurrence.activations[0], recurrence.clip);
  define_activation(shader, "candidate", recurrence.activations[1], recurrence.clip);
  define_activation(shader, "output", recurrence.activations[2], 0);
  define_weights(shader, *node.inputs[1]);
  define_element(shader, "drive", node.inputs[0], Runs(5, 1));
  define_element(shader, "initial", node.inputs[2], Runs(4, 1));
  define_element(shader, "extra", node.inputs[3], Runs(3, 1));
  define_element_store(shader, Runs(5, 1));
  define_stored_element(shader, "earlier", Runs(5, 1));
  shader.finish(threads, node.shape[1] * sequences, node.inputs[0]->size() * units * 2, sequences);
}

}  // namespace

extern const Tier recurrent_tier = {
    "recurrent", [](const Job& job) { return one_if(job.group.root->op == Op::recurrent); }, emit_recurrent};

}  // namespace weft::kernels
