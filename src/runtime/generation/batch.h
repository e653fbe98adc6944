#pragma once

#include <list>

#include "runtime/generation/text_model.h"

namespace weft::runtime {

using TokenIds = std::vector<int64_t>;

// Sequences of one length that grow together. Each step takes its input from the one before on the GPU, so a few are
// submitted before the host knows their tokens, and the GPU does not wait while the host reads one.
class Batch {
 public:
  struct Row {
    TokenIds tokens;
    uint64_t seed;
  };

  // The context holds the first tokens of every row, and not all.
  Batch(std::vector<Row> rows, Context context, Sampling sampling)
      : rows_(std::move(rows)), context_(std::move(context)), sampling_(sampling) {}

  const std::vector<Row>& rows() const { return rows_; }
  // It never holds a token that the rows lack.
  const Context& context() const { return context_; }

  // Adds a token to every row. No more than `most_steps` are submitted, this one included.
  Task<> advance(TextModel& model, int64_t most_steps, AbortFlag abort);
  // Forgets the steps that were submitted ahead.
  void stop();

 private:
  struct Pending {
    TextModel::Step step;
    std::unique_ptr<Buffer> readback;
  };

  int64_t length() const { return std::ssize(rows_[0].tokens); }
  ir::HostTensor tokens_between(int64_t first, int64_t end, ir::DType type) const;
  Task<> submit_known(TextModel& model, AbortFlag abort);
  Task<> submit(TextModel& model, Context context, StageValue tokens, Tensor history, AbortFlag abort);
  Task<> receive(TextModel& model);

  std::vector<Row> rows_;
  Context context_;
  Sampling sampling_;
  std::list<Pending> pending_;
  std::vector<std::unique_ptr<Buffer>> idle_readbacks_;
  int64_t received_ = 0;
};

}  // namespace weft::runtime
