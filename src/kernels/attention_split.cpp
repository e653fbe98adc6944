// Attention for a lone query, shared out by keys. The number of workgroups does not depend on the number of keys, so a
// growing cache changes only uniforms.
#include <algorithm>

#include "base/math.h"
#include "base/text.h"
#include "kernels/append.h"
#include "kernels/hooks.h"
#include "kernels/partials.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

constexpr int64_t kTileKeys = 32, kTeam = 8, kThreads = kTileKeys * kTeam;
constexpr int64_t kMostHeads = 8;
// With the products of that many heads, this fills WebGPU's default workgroup memory.
constexpr int64_t kMostQueryQuads = 320;
constexpr int64_t kMostShares = 64, kWantedWorkgroups = 512;

class SplitAttention {
 public:
  explicit SplitAttention(const Job& job)
      : job_(job),
        group_(job.group),
        keys_(group_.query_key->inputs[1]),
        values_(group_.anchor->inputs[1]),
        result_(Matrices::of(*group_.anchor)),
        batch_(product(result_.batch)),
        key_count_(keys_->shape.back()),
        key_quads_(divide_up(Value(keys_).dim(-2).constant(), 4)),
        value_quads_(divide_up(result_.columns.constant(), 4)),
        heads_(count_sharing_heads()),
        shares_(count_shares()),
        partials_(job, DType::f32, batch_ * shares_ * (value_quads_ + 1)) {}

  void add_split() const {
    const Node* queries = group_.query_key->inputs[0];
    Shader shader(job_);
    shader.include("attention_split");
    define_shares(shader);
    shader.define("HEADS", heads_);
    shader.define("TEAM", kTeam);
    shader.define("TILE_KEYS", kTileKeys);
    shader.define("KEY_GROUPS", kTileKeys / 4);
    shader.define("KEY_QUADS", key_quads_);
    shader.define("KEY_STEPS", divide_up(key_quads_, kTeam));
    define_load(shader, "load_q", queries, Matrices::of(*queries));
    define_load(shader, "load_k", keys_, Matrices::of(*keys_).transposed());
    define_load(shader, "load_v", values_, Matrices::of(*values_));
    define_transform(shader, "score", group_.scores, group_.query_key);
    define_extension(shader);
    partials_.define_store(shader);
    shader.finish("attention_split", kThreads, batch_ / heads_ * shares_,
                  group_.query_key->size() * (key_quads_ + value_quads_) * 8);
  }

  void add_combination() const {
    const int64_t slices = std::min({kThreads / value_quads_, shares_, int64_t{16}});
    Shader shader(job_);
    shader.include("attention_combine");
    define_shares(shader);
    shader.define("SLICES", slices);
    shader.define("SHARES_EACH", divide_up(shares_, slices));
    shader.define("MASKED_ROWS_ARE_ZERO", group_.masked_rows_are_zero ? 1 : 0);
    partials_.define_load(shader);
    define_store(shader, result_);
    shader.finish("combine", static_cast<uint32_t>(slices * value_quads_), batch_);
  }

 private:
  passes::Trace source_of(const Node* operand, const Expr& batch, const Expr& key, const Expr& column) const {
    Index index = unflatten(batch, Matrices::of(*operand).batch);
    index.insert(index.end(), {key, column});
    if (operand == keys_) std::swap(index.end()[-2], index.back());
    return passes::trace(operand, index, [&](const Node* node) { return job_.program.stored.contains(node); });
  }

  // How many neighbouring queries have the same keys and values, as in grouped-query attention.
  int64_t count_sharing_heads() const {
    int64_t heads = std::min({kMostHeads, kThreads / value_quads_, kMostQueryQuads / key_quads_});
    const auto is_shared = [&](const Node* operand) {
      const Expr first = Expr::variable("first", batch_ / heads) * heads;
      return source_of(operand, first, 0, 0).index ==
             source_of(operand, first + Expr::variable("head", heads), 0, 0).index;
    };
    while (heads > 1 && !(batch_ % heads == 0 && is_shared(keys_) && is_shared(values_))) --heads;
    return heads;
  }

  int64_t count_shares() const {
    const int64_t most = key_count_.is_constant() ? divide_up(key_count_.constant(), kTileKeys) : kMostShares;
    return std::min({divide_up(kWantedWorkgroups, batch_.hint() / heads_), most, kMostShares});
  }

  void define_shares(Shader& shader) const {
    shader.define("SHARES", shares_);
    shader.define("VALUE_QUADS", value_quads_);
    shader.define_size("key_count", key_count_);
    shader.define_size("keys_each", ceil_div(key_count_, shares_ * kTileKeys) * kTileKeys);
  }

  // Workgroups that share a cache's last entry all write it, with the same bits.
  void define_extension(Shader& shader) const {
    Body body(shader);
    // The first invocations are busy with the queries.
    int64_t first_thread = kThreads;
    for (const Node* operand : {keys_, values_}) {
      const Node* cache = source_of(operand, 0, 0, 0).source;
      if (std::ranges::count(group_.extended_caches, cache) == 0) continue;
      const int64_t quads = cache->shape.back().constant() / 4;
      first_thread = std::max<int64_t>(first_thread - quads, 0);
      const std::string quad = body.let(format("thread - {}u", first_thread));
      body.open(format("if ({} < {}u)", quad, quads));
      Lanes lanes;
      for (int lane = 0; lane < 4; ++lane) {
        const Expr column = Expr::variable(quad, quads) * 4 + lane;
        lanes.push_back(source_of(operand, Expr::variable("batch", batch_), key_count_ - 1, column).index);
      }
      store_entries(body, cache, lanes);
      body.close();
    }
    body.define("extend_caches(batch: u32, thread: u32)");
    shader.define("EXTENDS_CACHES", group_.extended_caches.empty() ? 0 : 1);
  }

  const Job& job_;
  const passes::Group& group_;
  const Node *keys_, *values_;
  Matrices result_;
  Dim batch_, key_count_;
  int64_t key_quads_, value_quads_, heads_, shares_;
  Partials partials_;
};

}  // namespace

void add_split_attention(const Job& job) {
  const SplitAttention attention(job);
  attention.add_split();
  attention.add_combination();
}

}  // namespace weft::kernels
