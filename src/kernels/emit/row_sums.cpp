#include "kernels/emit/row_sums.h"

#include "ir/scalar_functions.h"
#include "kernels/emit/formula.h"

namespace weft::kernels {
namespace {

constexpr int64_t kSumTeam = 8, kMostUnrolledQuads = 64;
constexpr size_t kMostSums = RowSums::kBytesEach / (kSumTeam * sizeof(float));

bool varies_only_by_batch(const Expr& position) {
  const auto is_by_batch = [](const AtomRef& atom) {
    if (atom->kind == Atom::Kind::variable) return atom->name == "batch";
    return varies_only_by_batch(atom->dividend) && varies_only_by_batch(atom->divisor);
  };
  return std::ranges::all_of(position.terms(),
                             [&](const Term& term) { return std::ranges::all_of(term.factors, is_by_batch); });
}

bool suits_a_team(const Node& reduction, const Index& index) {
  const Dim& length = reduction.inputs[0]->shape.back();
  if (!is_float(reduction.dtype) || reduction.dtype == DType::f64 || !length.is_constant() || length % 4 != 0 ||
      length.constant() < 2 * kSumTeam || reduction.reduced_axes() != Axes{reduction.rank() - 1})
    return false;
  // The sum is made outside the branch that reads it, whose condition may be what keeps the index in range.
  for (size_t axis = 0; const Expr& position : index) {
    if (!varies_only_by_batch(position) || !surely_nonnegative(position) ||
        !surely_less(position, reduction.shape[axis++]))
      return false;
  }
  return true;
}

}  // namespace

RowSums::RowSums(Shader& shader, int64_t batches) : shader_(shader), batches_(batches) { shader.row_sums = this; }

Value RowSums::partial_sums(size_t sum) {
  return shader_.workgroup_array(format("partial_sums{}", sum), kir::kF32, batches_ * kSumTeam);
}

std::optional<Value> RowSums::read(Body& body, const Node& reduction, const Index& index) {
  const auto sum = static_cast<size_t>(std::ranges::find(sums_, Sum{&reduction, index}) - sums_.begin());
  if (sum == kMostSums || !suits_a_team(reduction, index)) return std::nullopt;
  if (sum == sums_.size()) sums_.push_back({&reduction, index});
  const Value first = body.let(kir::named("batch") % batches_ * kSumTeam), partials = partial_sums(sum);
  Value total = partials[first];
  for (int64_t member = 1; member < kSumTeam; ++member)
    total = combine(reduction.reduction(), reduction.dtype, total, partials[first + member]);
  return body.let(total);
}

void RowSums::finish() {
  shader_.row_sums = nullptr;
  const Value first_batch = kir::named("first_batch");
  Body body(shader_, "sum_rows", {first_batch, kThread});
  if (sums_.empty()) return body.finish();
  body.when(kThread < batches_ * kSumTeam, [&] {
    body.let(first_batch + kThread / kSumTeam, "batch");
    const Expr member = body.variable(kThread % kSumTeam, kSumTeam);
    for (size_t sum = 0; sum < sums_.size(); ++sum) {
      const auto& [reduction, index] = sums_[sum];
      const Index row(index.begin(), index.end() - 1);
      const bool is_unrolled = reduction->inputs[0]->dim(-1).constant() <= 4 * kMostUnrolledQuads;
      const Value total = Formula(body).partial_total(*reduction, row, member, kSumTeam, 4, is_unrolled);
      body.assign(partial_sums(sum)[kThread], total);
    }
  });
  body.barrier();
  body.finish();
}

}  // namespace weft::kernels
