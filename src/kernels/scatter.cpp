#include "base/text.h"
#include "kernels/element_hooks.h"
#include "kernels/memory.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {
namespace {

void define_destination(Shader& shader, const Node& node, const Storage& result) {
  const Node& updates = *node.inputs[1];
  const Index index = index_of_arguments(updates.shape, {updates.rank()});
  Body body(shader);
  Formula formula(body);
  Index place;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const std::string coordinate = body.let(format("u32({})", formula.values(node.inputs[2 + axis], {index}).front()));
    body.line(format("if ({} >= {}) {{ return -1; }}", coordinate, body.print(node.shape[axis])));
    place.push_back(Expr::variable(coordinate, node.shape[axis]));
  }
  body.line(format("return i32({});", body.print(result.address(place))));
  body.define("destination(at0: u32) -> i32");
}

// Combines `value` into its share of a word, trying again whenever another invocation changed the word first.
void combine_atomically(Body& body, TensorId tensor, DType type, bool replaces) {
  const int bits = bit_width(type);
  Shader& shader = body.shader();
  body.line(format("let word = address / {0}u; let shift = address % {0}u * {1}u;", 32 / bits, bits));
  body.line(format("let mask = {}u;", UINT32_MAX >> (32 - bits)));
  body.line(format("var expected = {}(word);", shader.accessor(tensor, Shader::Use::read1)));
  body.open("loop");
  if (!replaces) body.line("let old_bits = (expected >> shift) & mask;");
  body.line(replaces ? "let total = value;" : format("let total = combine({}, value);", from_bits(type, "old_bits")));
  body.line(format("let desired = (expected & ~(mask << shift)) | (({}) << shift);", to_bits(type, "total")));
  body.line(format("let found = {}(word, expected, desired);", shader.accessor(tensor, Shader::Use::atomic)));
  body.line("if (found == expected) { break; }");
  body.line("expected = found;");
  body.close();
}

void define_apply(Shader& shader, const Node& node) {
  const TensorId tensor = shader.job().result;
  const Expr address = Expr::variable("address", node.size());
  Body body(shader);
  const bool replaces = node.reduction == Reduction::replace;
  // Storing part of a word takes two steps, which would mix the bits of updates that share an index.
  if (replaces && bit_width(node.dtype) >= 32) {
    store(body, tensor, {address}, {"value"});
  } else if (bit_width(node.dtype) == 64) {
    store(body, tensor, {address}, {body.let(format("combine({}, value)", load(body, tensor, {address}).front()))});
  } else {
    combine_atomically(body, tensor, node.dtype, replaces);
  }
  body.define(format("apply(address: u32, value: {})", register_type(node.dtype)));
}

}  // namespace

void add_scatter(const Job& job) {
  constexpr uint32_t kThreads = 128, kOwners = 1024;
  const Node &node = *job.group.root, &updates = *node.inputs[1];
  const bool combines = node.reduction != Reduction::replace, needs_owners = combines && bit_width(node.dtype) == 64;
  add_copy(job, node.inputs[0], job.result);

  Shader shader(job);
  shader.include("scatter");
  shader.define("THREADS", kThreads);
  shader.define("OWNERS", needs_owners ? kOwners : 0);
  shader.define_size("update_count", updates.size());
  if (combines) define_combine(shader, node.reduction, node.dtype);
  define_destination(shader, node, Storage(job.program.tensors[job.result]));
  define_element(shader, "update", &updates, {updates.rank()});
  define_apply(shader, node);
  shader.note_origin(node);
  shader.finish("scatter", kThreads, ceil_div(needs_owners ? kOwners : updates.size(), kThreads));
}

}  // namespace weft::kernels
