#include "ir/recurrent.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "kernels/element_hooks.h"
#include "kernels/memory.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {
namespace {

std::string number(double value) { return literal(HostTensor::from_reals(DType::f32, {}, {value})); }

void define_activation(Shader& shader, const char* name, const Activation& activation, float clip) {
  shader.add_code(format("fn {}(x: f32) -> f32 {{ return activate({}u, {}, {}, {}); }}\n", name,
                         static_cast<int>(activation.kind), number(activation.alpha), number(activation.beta),
                         clip > 0 ? format("clamp(x, {}, {})", number(-clip), number(clip)) : "x"));
}

// Every step reads all the weights, so they are first unpacked into the order in which it reads them.
void define_weights(Shader& shader, const Node& weights) {
  const Job& job = shader.job();
  const TensorId tensor = job.program.add_tensor(nullptr, DType::f32, weights.shape, {}, job.target.limits);
  add_copy(job, &weights, tensor);

  const Runs runs = {1, 1, 1};
  const Dim& gates = weights.shape.back();
  const Expr unit = flatten(index_of_arguments(weights.shape, runs), std::span(weights.shape).first(3));
  std::vector<Expr> addresses;
  for (int64_t gate = 0; gate < gates.constant(); ++gate) addresses.push_back(unit * gates + gate);
  Body body(shader);
  Values values = load(body, tensor, addresses);
  values.resize(4, "0.0");
  body.line(format("return vec4f({});", join(values, ", ")));
  body.define(format("weights({}) -> vec4f", declare_arguments(runs)));
}

}  // namespace

void add_recurrent(const Job& job) {
  const Node& node = *job.group.root;
  const Recurrence recurrence = recurrence_of(node);
  const int64_t units = node.shape[4].constant(), most_units = job.target.limits.max_workgroup_memory / 4;
  if (units > most_units) {
    unsupported("a recurrent layer has {} hidden units, and this device has room for {}", units, most_units);
  }
  const int64_t each = divide_up<int64_t>(units, std::min(job.target.limits.max_invocations, 512U));
  const auto threads = static_cast<uint32_t>(divide_up(units, each));

  Shader shader(job);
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
  shader.finish("recurrent", threads, node.shape[1] * sequences, node.inputs[0]->size() * units * 2, sequences);
}

}  // namespace weft::kernels
