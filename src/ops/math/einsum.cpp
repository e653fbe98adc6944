#include <algorithm>
#include <map>

#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// A tensor with a label for each axis. The axes under an ellipsis have the labels ..., 2, 1, which sort before letters.
struct Factor {
  Value value;
  std::string labels;
};

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

template <class Test>
std::string those_of(std::string labels, Test test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

std::string distinct(const std::string& labels) {
  std::string result;
  for (const char label : labels) {
    if (!has(result, label)) result += label;
  }
  return result;
}

std::string ellipsis_labels(size_t count) {
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

// The labels of one term of the equation, whose ellipsis stands for `hidden` axes.
std::string parse_term(const std::string& term, size_t hidden) {
  const size_t ellipsis = term.find("...");
  const std::string before = term.substr(0, ellipsis),
                    after = ellipsis == std::string::npos ? "" : term.substr(ellipsis + 3);
  if (!std::ranges::all_of(before + after, is_letter)) invalid("{} is not a term of an equation", quote(term));
  return ellipsis == std::string::npos ? term : before + ellipsis_labels(hidden) + after;
}

std::vector<Factor> parse_factors(Node& n, const std::string& terms) {
  std::vector<Factor> factors;
  for (size_t start = 0; start <= terms.size();) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    const Value x = n.input(factors.size());
    const int64_t hidden = std::clamp<int64_t>(x.rank() - std::ranges::count_if(term, is_letter), 0, ir::kMaxRank);
    factors.push_back({x, parse_term(term, static_cast<size_t>(hidden))});
    if (std::ssize(factors.back().labels) != x.rank())
      invalid("the term {} does not fit a tensor of rank {}", quote(term), x.rank());
    start += term.size() + 1;
  }
  if (factors.size() != n.input_count())
    invalid("the equation has {} terms for {} inputs", factors.size(), n.input_count());
  return factors;
}

// Without an arrow, the result has the ellipsis and then the letters that occur once, in alphabetical order.
std::string result_labels(const std::string& equation, const std::string& all) {
  const size_t hidden = distinct(those_of(all, [](char label) { return !is_letter(label); })).size();
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) {
    std::string once =
        those_of(all, [&](char label) { return is_letter(label) && std::ranges::count(all, label) == 1; });
    std::ranges::sort(once);
    return ellipsis_labels(hidden) + once;
  }
  std::string labels = parse_term(equation.substr(arrow + 2), hidden);
  if (distinct(those_of(labels, [&](char label) { return has(all, label); })) != labels) {
    invalid("the result of {} repeats a letter or has one that no input has", quote(equation));
  }
  return labels;
}

// Broadcasts each axis to its label's size, and takes the diagonal where a label repeats.
Factor normalized(const Factor& factor, const std::map<char, Shape>& sizes) {
  Shape shape;
  for (const char label : factor.labels) shape.push_back(sizes.at(label)[0]);
  const Value x = broadcast(factor.value, shape);
  const std::string labels = distinct(factor.labels);
  if (labels == factor.labels) return {x, labels};
  std::vector<Value> where;
  for (const char label : factor.labels) {
    where.push_back(positions(x.graph(), sizes.at(label)[0], static_cast<int>(labels.find(label)),
                              static_cast<int>(labels.size())));
  }
  return {gather(x, where), labels};
}

// Orders the axes as `labels`, and sums over the others.
Value arranged(const Factor& factor, const std::string& labels) {
  Axes order, summed;
  for (const char label : labels) order.push_back(static_cast<int>(factor.labels.find(label)));
  for (int axis = 0; axis < factor.value.rank(); ++axis) {
    if (has(labels, factor.labels[axis])) continue;
    summed.push_back(static_cast<int>(order.size()));
    order.push_back(axis);
  }
  return without_axes(reduce_sum(permute(factor.value, order), summed), summed);
}

// The product of two factors as one batched matmul, keeping only the labels that are `needed` later.
Factor contract(const Factor& a, const Factor& b, const std::string& needed) {
  const std::string batch = those_of(a.labels, [&](char l) { return has(b.labels, l) && has(needed, l); });
  const std::string depth = those_of(a.labels, [&](char l) { return has(b.labels, l) && !has(needed, l); });
  const std::string rows = those_of(a.labels, [&](char l) { return !has(b.labels, l) && has(needed, l); });
  const std::string columns = those_of(b.labels, [&](char l) { return !has(a.labels, l) && has(needed, l); });
  const auto count = [](const std::string& labels) { return static_cast<int>(labels.size()); };
  const auto as_matrices = [&](Value x, const std::string& first, const std::string& second) {
    return merge_axes(merge_axes(x, count(batch), count(first)), count(batch) + 1, count(second));
  };
  const Value left = arranged(a, batch + rows + depth), right = arranged(b, batch + depth + columns);
  const Value x = as_matrices(left, rows, depth), y = as_matrices(right, depth, columns);
  const Shape shape = joined(
      {sub_shape(left.shape(), 0, count(batch + rows)), sub_shape(right.shape(), count(batch + depth), right.rank())});
  return {reshape(depth.empty() ? x * y : matmul(x, y), shape), batch + rows + columns};
}

Value einsum(Node& n) {
  std::string equation = n.string_attr("equation");
  std::erase(equation, ' ');
  const std::vector<Factor> factors = parse_factors(n, equation.substr(0, equation.find("->")));
  std::string all;
  std::map<char, Shape> sizes;
  for (const auto& [value, labels] : factors) {
    all += labels;
    for (int axis = 0; axis < value.rank(); ++axis)
      sizes[labels[axis]] = broadcast_shapes(sizes[labels[axis]], {value.dim(axis)});
  }
  const std::string result = result_labels(equation, all);
  Factor total = normalized(factors[0], sizes);
  for (size_t i = 1, used = factors[0].labels.size(); i < factors.size(); ++i) {
    used += factors[i].labels.size();
    total = contract(total, normalized(factors[i], sizes), result + all.substr(used));
  }
  return arranged(total, result);
}

constexpr Operator kOperators[] = {{"Einsum", 12, einsum}};

}  // namespace

Family einsum_operators() { return kOperators; }

}  // namespace weft::ops
