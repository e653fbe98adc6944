#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"

namespace weft::ops {
namespace {

// How often each of the n-grams [count, length] occurs in each row of x, with its items `spacing` apart.
Value count_matches(Value x, Value grams, int64_t spacing) {
  const Dim starts = larger(x.dim(1) - (grams.dim(1) - 1) * spacing, 0);
  const Value candidates = unsqueeze(windows(x, 1, starts, 1, grams.dim(1), spacing), 1);
  const Value matches = reduce_min(cast(equal(candidates, unsqueeze(grams, 1)), DType::i32), {3});
  return reshape(reduce_sum(matches, {2}), {x.dim(0), grams.dim(0)});
}

Value tf_idf(Node& n) {
  constexpr int64_t kMaxSkips = 64;
  if (n.has_attr("pool_strings")) unsupported("strings are not supported; number the tokens");
  const std::vector<int64_t> pool = n.ints_attr("pool_int64s");
  const std::vector<int64_t> places = n.ints_attr("ngram_indexes");
  std::vector<int64_t> starts = n.ints_attr("ngram_counts");
  starts.push_back(std::ssize(pool));
  const int64_t shortest = positive_attr(n, "min_gram_length");
  const int64_t longest = positive_attr(n, "max_gram_length");
  const int64_t skips = n.int_attr("max_skip_count");
  if (skips > kMaxSkips) unsupported("max_skip_count is {}, and the limit is {}", skips, kMaxSkips);
  if (places.empty() || n.input(0).rank() > 2)
    invalid("ngram_indexes must not be empty, and the input has one or two axes");
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) invalid("ngram_counts must ascend within the pool");
  const auto [first_place, last_place] = std::ranges::minmax(places);
  if (first_place < 0 || last_place >= INT32_MAX) invalid("ngram_indexes must be positions in the output");

  const Value tokens = cast(input_of_rank_at_least(n, 0, 1), DType::i64);
  const Value x = tokens.rank() == 1 ? unsqueeze(tokens, 0) : tokens;
  const auto list = [&](const std::vector<int64_t>& values) {
    return constant(n.graph(), HostTensor::from_integers(DType::i64, {std::ssize(values)}, values));
  };
  std::vector<Value> counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t items = starts[length] - starts[length - 1];
    const Value grams = reshape(slice(list(pool), 0, starts[length - 1], items), {items / length, length});
    Value count = zeros(n.graph(), DType::i32, {x.dim(0), grams.dim(0)});
    for (int64_t skip = 0; length >= shortest && length <= longest && skip <= (length > 1 ? skips : 0); ++skip) {
      count = count + count_matches(x, grams, skip + 1);
    }
    counts.push_back(count);
  }

  const Value found = cast(concat(counts, 1), DType::f32);
  const Value empty = zeros(n.graph(), DType::f32, {x.dim(0), last_place + 1});
  Value y = scatter(empty, {coordinate(n.graph(), found.shape(), 0), list(places)}, found, Reduction::sum);
  const std::string mode = choice_attr(n, "mode", {"TF", "IDF", "TFIDF"});
  const std::vector<float> weights = n.floats_attr("weights");
  if (mode == "IDF") y = min(y, 1);
  if (mode != "TF" && !weights.empty()) {
    y = y * constant(n.graph(),
                     HostTensor::from_reals(DType::f32, {std::ssize(weights)}, {weights.begin(), weights.end()}));
  }
  return tokens.rank() == 1 ? squeeze(y, 0) : y;
}

constexpr Operator kOperators[] = {{"TfIdfVectorizer", 9, tf_idf}};

}  // namespace

Family ngrams_operators() { return kOperators; }

}  // namespace weft::ops
