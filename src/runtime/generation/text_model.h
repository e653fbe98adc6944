#pragma once

#include "runtime/feeds.h"
#include "runtime/generation/sampling.h"
#include "runtime/runner.h"
#include "runtime/size_solver.h"

namespace weft::runtime {

// A decoder's states after some tokens.
struct Context {
  int64_t length = 0;
  std::vector<Tensor> states;  // None while it is empty.
};

// A session's model as a function from token ids to the next ones.
class TextModel {
 public:
  // Steps whose tokens the host has yet to read: enough to cover a browser's delay in reporting a result. A stop token
  // wastes all but one of them.
  static constexpr int64_t kMostPending = 3;

  // A draw of the next tokens.
  struct Draw {
    Sampling sampling;
    std::vector<int64_t> keys;  // A random word for each row.
    Tensor history;             // With a penalty, every row's tokens so far, as int32.
  };
  // What a step leaves on the GPU.
  struct Step {
    Context context;
    StageValue tokens{};  // [rows, 1]
    Tensor history{};
  };

  // Fails unless generation knows what to feed to each input.
  TextModel(onnx::Model& model, const InputTable& inputs, Runner& runner, const SessionOptions& options);

  Runner& runner() const { return runner_; }
  ir::DType token_type() const { return *model_.graph.inputs[token_input_].dtype; }
  // Starts compiling the plans of a prompt and of a further token, and says whether it could.
  Task<bool> warm_up();
  // The same context with fewer tokens, if its states are all caches that can be cut short.
  std::optional<Context> shortened(Context context, int64_t length) const;
  // Submits the work for some more tokens, [rows, count], and for the draw if there is one. It does not wait for it.
  Task<Step> step(Context context, StageValue tokens, std::optional<Draw> draw, AbortFlag abort);

 private:
  enum class Role : uint8_t { tokens, mask, positions, zeros, has_past, logits_to_keep, state };
  // A graph that generation has written.
  struct OwnGraph {
    onnx::Graph graph;
    ops::Stage entry;
  };

  onnx::Node own_node(const char* type, std::vector<std::string> inputs, std::vector<std::string> outputs);
  const ops::Stage& prompt_entry();
  const ops::Stage& sampler_entry(const Sampling& sampling);
  void solve_state_sizes();
  // Nothing if the model does not take such sizes.
  std::optional<StageValues> guess(int64_t rows, int64_t tokens, int64_t past) const;
  Task<bool> plan_for_guess(const ops::Stage& entry, int64_t rows, int64_t tokens, int64_t past, Reach reach);
  // Leaves general plans to be made in idle time.
  void expect_prompts(const ops::Stage& entry);
  ir::Extents state_shape(const onnx::State& state, int64_t rows, int64_t length, const Sizes& sizes) const;
  StageValues arguments(Context context, const StageValue& tokens, const Sizes& sizes) const;
  void check_budget(const Context& context, int64_t rows, int64_t length) const;
  Task<> sample(const Draw& draw, Executor& executor, StageValues& results);

  onnx::Model& model_;
  const InputTable& inputs_;
  Runner& runner_;
  uint64_t memory_budget_;
  ops::Stage entry_ = ops::entry_stage(model_.graph);
  std::vector<onnx::State> states_ = onnx::find_states(model_.graph);
  std::vector<Role> roles_;
  size_t token_input_ = 0, logits_output_ = 0;
  Sizes state_sizes_;  // Of the states' free axes, but for rows and length.
  std::map<std::string, OwnGraph> graphs_;
  std::set<int64_t> guessed_pasts_;  // Of the general plans for the prompt's own graph.
};

}  // namespace weft::runtime
