#pragma once

#include "runtime/generation/batch.h"

namespace weft::runtime {

// Tokens, and a context that holds the first of them.
struct Prefix {
  TokenIds tokens;
  Context context;
};

struct GenerationRequest {
  std::vector<TokenIds> prompts;
  int64_t max_new_tokens = 256;
  std::set<int64_t> stop_tokens;
  Sampling sampling;
  std::optional<uint64_t> seed;
  // Of an earlier generation of the same session. What a lone prompt shares with it is not computed again.
  Prefix earlier;
};

// Continues some prompts, a token at a time.
class Generation {
 public:
  static constexpr int64_t kEnded = -1;

  // Fails for a bad request.
  Generation(Session& session, GenerationRequest request);

  // The next token of each prompt, or kEnded for one that has given its stop token. Empty once all have ended. After
  // an error it may be called again.
  Task<TokenIds> next(Session& session, AbortFlag abort);
  // Empty unless there is one prompt.
  Prefix prefix() const;
  // How many tokens of the prompt came from the earlier generation.
  int64_t reused_tokens() const { return reused_tokens_; }

 private:
  // Exporters disagree on how padding is masked, so only prompts of one length go together.
  struct Group {
    Batch batch;
    std::vector<size_t> prompts;
    size_t prompt_length;
  };

  std::vector<Group> groups_;
  std::vector<bool> has_ended_;
  std::set<int64_t> stop_tokens_;
  int64_t max_steps_, steps_ = 0, reused_tokens_ = 0;
};

}  // namespace weft::runtime
