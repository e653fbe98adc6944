#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "ir/algebra/expr.h"
#include "ir/target.h"
#include "kir/value.h"

namespace weft::kir {

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  // With the meaning of `values`.
  enum class Kind : uint8_t {
    let,            // name, value
    constant,       // name, literal
    var,            // name, initial value
    assign,         // place, value
    run,            // a call or an access
    ret,            // perhaps a value
    exit,           // Leaves the innermost loop.
    scope,          // perhaps a handwritten header, such as a loop's
    branch,         // condition
    loop,           // counter, first, end, step; or none, for an endless one
    unrolled_loop,  // counter, end: a literal or one of the module's constants
  };
  Kind kind;
  Values values{};
  Block body{}, otherwise{};
};

struct Function {
  std::string name;
  Values parameters;
  Type result = kVoid;
  Block body{};
};

// A tensor as a shader reaches it.
struct Buffer {
  uint32_t segments = 1;       // Its bindings, over which positions wrap.
  uint64_t segment_words = 0;  // 0 if the whole tensor is one segment.
  bool is_partial = false;     // Whether the tensor has more segments than these.
  std::set<Access> accesses{};
  // If set, it has no binding, and starts at this word of the last buffer.
  std::optional<uint64_t> pool_offset{};

  bool is_written() const { return !is_read(*accesses.rbegin()); }
};

// The first words of the uniform block hold the dispatch's first workgroup, and the one past its last.
constexpr size_t kReservedUniforms = 2;

// One shader. It calls before_run(thread), run(group, thread) and after_run(group, thread) for each workgroup in range.
struct Module {
  std::vector<std::string_view> sources;  // Handwritten files, which may use everything below by name.
  std::map<std::string, int64_t> constants;
  std::map<std::string, Type> aliases;
  Values workgroup_variables, private_variables;
  std::vector<Function> functions;
  std::vector<Buffer> buffers;
  std::vector<ir::Expr> uniforms;  // After the reserved ones.
  uint32_t threads = 0;
  std::optional<ir::SubgroupMatrix> matrix{};  // If it uses any. Then `run` gets the subgroup's number too.

  // A literal, or a uniform if the size is symbolic.
  Value size(const ir::Expr& size);
};

// Visits every value of a block, operands first.
void for_each_value(std::span<const Statement> block, const std::function<void(const Value&)>& visit);
// Replaces each unrolled loop by copies of its body, so that the arrays that it indexes can live in registers under any
// shader compiler.
void unroll(Block& block, const std::map<std::string, int64_t>& constants);
size_t count_reads(std::span<const Statement> block);

}  // namespace weft::kir
