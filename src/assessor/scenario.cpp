#include "assessor/scenario.h"

#include <algorithm>

#include "assessor/measuring/synthetic.h"
#include "base/math.h"

namespace weft::assessor {
namespace {

using Length = Decoder::Length;

constexpr int64_t kUsualTokens = 32, kUsualAnswer = 128, kUsualImageSize = 224, kColours = 3;
constexpr int64_t kUsualSamples = 16'000, kUsualHeadSize = 64;

template <class Visit>
void for_each_free_axis(const onnx::Graph& graph, Visit visit) {
  for (const onnx::ValueInfo& input : graph.inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      if ((*input.shape)[axis].size < 0) visit(input, axis);
    }
  }
}

}  // namespace

Scenario::Scenario(const onnx::Graph& graph, const Options& options, Guess guess, const runtime::Sizes& configured)
    : graph_(&graph),
      options_(&options),
      decoder_(Decoder::recognise(graph)),
      fixed_(options.dims),
      sizes_(options.dims) {
  for_each_free_axis(graph, [&](const onnx::ValueInfo& input, size_t axis) {
    const auto given = options.inputs.find(input.name);
    if (given != options.inputs.end() && given->second.shape().size() == input.shape->size())
      sizes_.emplace(dim_name(input, axis), given->second.shape()[axis]);
  });
  if (decoder_) choose_lengths();
  for_each_free_axis(graph,
                     [&](const onnx::ValueInfo& input, size_t axis) { choose_size(input, axis, guess, configured); });
  if (generates_) *this = *as_generation();
}

// A decoder generates, unless the caller has fixed its past and so asked about one call.
void Scenario::choose_lengths() {
  std::map<Length, int64_t> given;
  for (const auto& [name, length] : decoder_->named_lengths) {
    if (sizes_.contains(name)) given[length] = sizes_[name];
  }
  generates_ = !given.contains(Length::past);
  past_ = given[Length::past];
  const int64_t total = given[Length::total];
  const int64_t usual = generates_ ? (options_->context > 0 ? std::min(kUsualTokens, options_->context) : kUsualTokens)
                                   : std::max<int64_t>(total - past_, 1);
  tokens_ = given.contains(Length::tokens) ? given[Length::tokens] : options_->tokens > 0 ? options_->tokens : usual;
  context_ = options_->context > 0 ? options_->context : total > tokens_ ? total : tokens_ + kUsualAnswer;
  if (context_ < tokens_) fail(ErrorKind::bad_input, "a context of {} cannot hold {} tokens", context_, tokens_);
}

void Scenario::choose_size(const onnx::ValueInfo& input, size_t axis, Guess guess, const runtime::Sizes& configured) {
  if (length_of(input, axis) != Length::none) return;
  const std::string name = dim_name(input, axis);
  const size_t rank = input.shape->size();
  const bool is_batch = (axis == 0 && rank > 1) || name.find("batch") != std::string::npos;
  const bool is_image = rank == 4 && !decoder_;
  const bool doubts_batch = guess == Guess::any_batch && options_->batch == 0;
  if (is_batch && !doubts_batch) batch_dims_.insert(name);
  if (sizes_.contains(name)) return;

  int64_t given = options_->tokens, typical = kUsualTokens;
  if (is_batch) {
    given = options_->batch;
    typical = doubts_batch ? 2 : 1;
  } else if (is_image) {
    given = axis == 1 ? 0 : options_->image_size;
    typical = axis == 1 ? kColours : kUsualImageSize;
  } else if (decoder_ && decoder_->windows.contains(input.name) && axis + 2 == rank) {
    given = decoder_->windows.at(input.name);
  } else if (decoder_ && caches().contains(input.name)) {
    given = 0;
    typical = kUsualHeadSize;
    guess = Guess::typical;
    guesses_cache_ = true;
  } else {
    token_dims_.insert(name);
    if (rank <= 2 && input.dtype && is_float(*input.dtype) && !is_mask(input)) typical = kUsualSamples;
  }
  const bool is_typical = guess != Guess::ones || (is_image && options_->image_size > 0);
  if (given == 0) assumed_.insert(name);
  if (given == 0 && configured.contains(name)) given = configured.at(name);
  sizes_[name] = given > 0 ? given : is_typical ? typical : 1;
}

Length Scenario::length_of(const onnx::ValueInfo& input, size_t axis) const {
  return decoder_ ? decoder_->length_of(input, axis) : Length::none;
}

std::optional<Scenario> Scenario::as_generation() const {
  if (!decoder_) return std::nullopt;
  Scenario other = *this;
  other.generates_ = true;
  for (const auto& [name, length] : decoder_->named_lengths) {
    other.fixed_.erase(name);
    other.sizes_.erase(name);
  }
  return other;
}

std::optional<Scenario> Scenario::with_batch(int64_t batch) const {
  if (batch_dims_.empty() || !options_->inputs.empty()) return std::nullopt;
  Scenario other = *this;
  for (const std::string& name : batch_dims_) {
    other.sizes_[name] = batch;
    if (fixed_.contains(name)) other.fixed_[name] = batch;
  }
  return other;
}

Scenario Scenario::with_context(int64_t context) const {
  Scenario other = *this;
  other.context_ = context;
  other.tokens_ = std::min(tokens_, context);
  return other;
}

runtime::Sizes Scenario::guesses() const {
  runtime::Sizes guessed;
  for (const auto& [name, size] : sizes_) {
    const bool is_one_of_several = token_dims_.size() > 1 && token_dims_.contains(name);
    if ((assumed_.contains(name) || is_one_of_several) && !batch_dims_.contains(name)) guessed[name] = size;
  }
  return guessed;
}

Scenario Scenario::with_sizes(const runtime::Sizes& sizes) const {
  Scenario other = *this;
  for (const auto& [name, size] : sizes) {
    if (std::exchange(other.sizes_[name], size) != size) other.assumed_.erase(name);
  }
  return other;
}

uint64_t Scenario::cache_bytes_per_token() const {
  uint64_t bytes = 0;
  for (const onnx::ValueInfo& input : graph_->inputs) {
    if (caches().contains(input.name)) bytes += state_bytes(input, 1) - state_bytes(input, 0);
  }
  return bytes;
}

uint64_t Scenario::state_bytes(const onnx::ValueInfo& input, int64_t past) const {
  return ir::byte_size(*input.dtype, ir::element_count(shape_of(input, 1, past)));
}

void Scenario::describe(Report& report) const {
  for_each_free_axis(*graph_, [&](const onnx::ValueInfo& input, size_t axis) {
    if (!generates_ || length_of(input, axis) == Length::none)
      report.dims.emplace(dim_name(input, axis), shape_of(input, tokens_, first_past())[axis]);
  });
  report.assumed_dims.assign(assumed_.begin(), assumed_.end());
}

ir::Extents Scenario::shape_of(const onnx::ValueInfo& input, int64_t tokens, int64_t past) const {
  ir::Extents shape;
  for (size_t axis = 0; axis < input.shape->size(); ++axis) {
    const int64_t declared = (*input.shape)[axis].size;
    const Length length = length_of(input, axis);
    const auto size = sizes_.find(dim_name(input, axis));
    const bool is_sized = size != sizes_.end() && (length == Length::none || !generates_);
    shape.push_back(declared >= 0              ? declared
                    : is_sized                 ? size->second
                    : length == Length::tokens ? tokens
                    : length == Length::past   ? past
                                               : past + tokens);
  }
  return shape;
}

runtime::Datum Scenario::feed(const onnx::ValueInfo& input, int64_t tokens, int64_t past, bool is_dry) const {
  constexpr int64_t kLargestInspected = 1 << 18;
  const auto as_declared = [&](const ir::HostTensor& tensor) {
    runtime::Datum datum{runtime::Tensor(tensor)};
    datum.kind = input.kind;
    return datum;
  };
  if (options_->inputs.contains(input.name) && (!generates_ || past == 0))
    return as_declared(options_->inputs.at(input.name));
  if (input.optional) return {};
  if (!input.dtype || !input.shape)
    fail(ErrorKind::bad_input, "the input {} has no declared type or rank; give an example of it", quote(input.name));

  const ir::Extents shape = shape_of(input, tokens, past);
  if (is_dry && ir::element_count(shape) > kLargestInspected)
    return as_declared(ir::HostTensor::uninitialized(*input.dtype, shape));
  ir::HostTensor tensor = synthesize({*input.dtype, 0, shape.size() > 1}, shape, mix_all(0, input.name));
  if (decoder_ && input.name == "use_cache_branch" && tensor.size() > 0) tensor.set_integer(0, past > 0 ? 1 : 0);
  for (int64_t i = 0; decoder_ && input.name == "position_ids" && i < tensor.size(); ++i)
    tensor.set_integer(i, past + i % shape.back());
  return as_declared(tensor);
}

}  // namespace weft::assessor
