// One workgroup computes a few small results in turn. Each stays in workgroup memory for the next ones, and is stored
// only if another kernel needs it.
#include "ir/scalar_functions.h"
#include "kernels/emit/formula.h"
#include "kernels/emit/memory.h"
#include "kernels/emit/team.h"
#include "kernels/primitives/sort.h"
#include "passes/fuse/join_small_groups.h"

namespace weft::kernels {
namespace {

using passes::kSequenceThreads;

Value as_stored(const Node& node, const Value& value) {
  return is_16_bit_float(node.dtype) ? kir::rounded(node.dtype, value) : value;
}

class SequenceKernel {
 public:
  explicit SequenceKernel(const Job& job) : job_(job), shader_(job, "sequence") {}

  void emit() {
    for (const Group& part : job_.group.parts) {
      for (const Node* reduction : part.prologue.reductions) reduce(*reduction);
      const Node* root = part.root;
      if (root->op == Op::sort) {
        sort(*root);
      } else if (shader_.local(root) == nullptr) {
        keep(*root, computed(*root));
      }
    }
    for (const Node* result : job_.group.results()) {
      const TensorId tensor = job_.program.stored.at(result);
      for_each_element(*result, [&](const Expr& /*position*/, const Index& index) {
        store(body_, tensor, {job_.program.tensors[tensor].address(index)}, {element(result, index)});
      });
    }
    body_.finish();
    shader_.finish(kSequenceThreads, 1);
  }

 private:
  Value element(const Node* node, const Index& index) { return Formula(body_).values(node, {index}).front(); }

  Value new_array(const Node& node) {
    return shader_.workgroup_array(format("local{}", arrays_++), kir::register_type(node.dtype),
                                   node.size().constant());
  }

  void keep(const Node& node, const Value& array) {
    body_.barrier();
    shader_.keep_local(&node, array);
  }

  void for_each_element(const Node& node, const std::function<void(const Expr&, const Index&)>& visit) {
    body_.loop(kThread, node.size(), kSequenceThreads,
               [&](const Expr& position) { visit(position, unflatten(position, node.shape)); });
  }

  Value computed(const Node& node) {
    Value array = new_array(node);
    const bool is_scatter = node.op == Op::scatter && is_part(node) && shader_.local(&node) == nullptr;
    for_each_element(node, [&](const Expr& position, const Index& index) {
      const Value value = is_scatter ? scattered(node, index) : element(&node, index);
      body_.assign(array[body_.index(position)], is_part(node) ? as_stored(node, value) : value);
    });
    return array;
  }

  bool is_part(const Node& node) const { return std::ranges::count(job_.group.parts, &node, &Group::root) != 0; }

  // Each element looks through the updates for its own.
  Value scattered(const Node& node, const Index& index) {
    const Node* updates = node.inputs[1];
    const Value total = body_.var(element(node.inputs[0], index));
    body_.loop(0, updates->size(), 1, [&](const Expr& number) {
      const Index at = unflatten(number, updates->shape);
      Value is_mine = kir::boolean(true);
      for (int axis = 0; axis < node.rank(); ++axis)
        is_mine = is_mine & equal(convert(element(node.inputs[2 + axis], at), kir::kU32), body_.index(index[axis]));
      body_.when(is_mine, [&] {
        const Value update = element(updates, at);
        const bool replaces = node.reduction() == Reduction::replace;
        body_.assign(total, replaces ? update : combine(node.reduction(), node.dtype, total, update));
      });
    });
    return total;
  }

  // Each key counts those that go before it.
  void sort(const Node& node) {
    const Node& source = *node.inputs[0];
    const Value keys = computed(source), order = new_array(node);
    body_.barrier();
    for_each_element(node, [&](const Expr& position, const Index& index) {
      const Expr& column = index.back();
      const Value key = body_.let(keys[body_.index(position)]), place = body_.var(body_.index(position - column));
      body_.loop(0, node.shape.back(), 1, [&](const Expr& rival) {
        const Value other = body_.let(keys[body_.index(position - column + rival)]);
        const Value goes_first = select(body_.index(rival) < body_.index(column), ~precedes(source.dtype, key, other),
                                        precedes(source.dtype, other, key));
        body_.assign(place, place + convert(goes_first, kir::kU32));
      });
      body_.assign(order[place], convert(body_.index(column), kir::kI32));
    });
    keep(node, order);
  }

  void reduce(const Node& node) {
    const Node* terms = node.inputs[0];
    Shape row_shape;
    for (const int axis : node.reduced_axes()) row_shape.push_back(terms->shape[axis]);
    const int64_t rows = node.size().constant();
    const int64_t size = power_of_two_within(divide_up(product(row_shape).constant(), 4), 1,
                                             kSequenceThreads / power_of_two_within(rows, 1, kSequenceThreads));
    const Team team{body_.let(kThread % size), size, kSequenceThreads};
    const Value row = body_.let(kThread / size), array = new_array(node);
    const Index first = unflatten(body_.clamped(row, rows), node.shape);
    const auto add = [&](const Value& a, const Value& b) { return combine(node.reduction(), node.dtype, a, b); };
    const Value total = body_.var(kir::literal(neutral_element(node.reduction(), node.dtype)));
    body_.loop(team.member, product(row_shape), size, [&](const Expr& term) {
      Index index = first;
      for (size_t i = 0; const Expr& within : unflatten(term, row_shape)) index[node.reduced_axes()[i++]] = within;
      body_.assign(total, add(total, element(terms, index)));
    });
    team.reduce(body_, {total}, add, Team::Receiver::first_member);
    const bool rounds = is_part(node) || job_.program.precision.rounded.contains(&node);
    body_.when(equal(team.member, 0) & (row < rows),
               [&] { body_.assign(array[row], rounds ? as_stored(node, total) : total); });
    keep(node, array);
  }

  const Job& job_;
  Shader shader_;
  Body body_{shader_};
  int arrays_ = 0;
};

}  // namespace

extern const Tier sequence_tier = {"sequence",
                                   [](const Job& job) { return one_if(job.group.kind == Group::Kind::sequence); },
                                   [](const Job& job, const Schedule&) { SequenceKernel(job).emit(); }, true};

}  // namespace weft::kernels
