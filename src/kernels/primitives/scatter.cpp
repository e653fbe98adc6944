#include "kernels/emit/element_hooks.h"
#include "kernels/emit/memory.h"
#include "kernels/primitives/map.h"

namespace weft::kernels {
namespace {

void define_destination(Shader& shader, const Node& node, const Storage& result) {
  const Runs runs = {node.inputs[1]->rank()};
  const Index index = index_of_arguments(node.inputs[1]->shape, runs);
  Body body(shader, "destination", arguments_for(runs));
  Formula formula(body);
  Index place;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const Value coordinate = body.let(convert(formula.values(node.inputs[2 + axis], {index}).front(), kir::kU32));
    body.return_if(coordinate >= body.index(node.shape[axis]), literal(kir::kI32, UINT32_MAX));
    place.push_back(body.variable(coordinate, node.shape[axis]));
  }
  body.finish(convert(body.index(result.address(place)), kir::kI32));
}

// Combines `value` into its bits of a word, trying again whenever another invocation changed the word first.
void combine_atomically(Body& body, const Node& node, const Value& address, const Value& value) {
  const int bits = bit_width(node.dtype);
  const TensorId tensor = body.job().result;
  const Value word = body.let(address / (32 / bits)), shift = body.let(address % (32 / bits) * bits);
  const Value mask = body.let(int64_t{UINT32_MAX >> (32 - bits)});
  const Value expected = body.var(body.shader().access(tensor, Access::read1, {word}));
  body.repeat([&] {
    const Value before = body.let(expected, "before");
    const Value old = body.let(from_bits(node.dtype, body.let((before >> shift) & mask)));
    const bool replaces = node.reduction() == Reduction::replace;
    const Value total = replaces ? value : body.let(combine(node.reduction(), node.dtype, old, value));
    const Value desired = (before & ~(mask << shift)) | to_bits(node.dtype, total) << shift;
    body.assign(expected, body.shader().access(tensor, Access::exchange, {word, before, desired}));
    return equal(expected, before);
  });
}

void define_apply(Shader& shader, const Node& node) {
  const TensorId tensor = shader.job().result;
  const Value address = kir::named("address"), value = kir::named("value", kir::register_type(node.dtype));
  Body body(shader, "apply", {address, value});
  const std::vector<Expr> place = {body.variable(address, node.size())};
  // Storing some bits of a word takes two steps, which would mix updates that share an index.
  if (node.reduction() == Reduction::replace && bit_width(node.dtype) >= 32) {
    store(body, tensor, place, {value});
  } else if (bit_width(node.dtype) == 64) {
    store(body, tensor, place, {body.let(combine(node.reduction(), node.dtype, load(body, tensor, place)[0], value))});
  } else {
    combine_atomically(body, node, address, value);
  }
  body.finish();
}

void emit_scatter(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 128, kOwners = 1024;
  const Node &node = *job.group.root, &updates = *node.inputs[1];
  const bool needs_owners = node.reduction() != Reduction::replace && bit_width(node.dtype) == 64;
  emit_copy(job, node.inputs[0], job.result);

  Shader shader(job, schedule);
  shader.include("scatter");
  shader.define("THREADS", kThreads);
  shader.define("OWNERS", needs_owners ? kOwners : 0);
  shader.define_size("update_count", updates.size());
  define_destination(shader, node, Storage(job.program.tensors[job.result]));
  define_element(shader, "update", &updates, {updates.rank()});
  define_apply(shader, node);
  shader.note_origin(node);
  shader.finish(kThreads, ceil_div(needs_owners ? kOwners : updates.size(), kThreads));
}

}  // namespace

extern const Tier scatter_tier = {"scatter", [](const Job& job) { return one_if(job.is_primitive(Op::scatter)); },
                                  emit_scatter};

}  // namespace weft::kernels
