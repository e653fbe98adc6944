#pragma once

#include <unordered_map>

#include "kernels/shader.h"

namespace weft::kernels {

// WGSL expressions, one for each lane.
using Values = std::vector<std::string>;

// The four positions 4q to 4q + 3 of an axis. Those past its end repeat the last one.
struct Quad {
  std::vector<Expr> positions;
  Values in_range;  // Conditions; "true" where that is certain.
  bool is_whole;
};

// The statements of one WGSL function. Equal expressions in scope are computed once.
class Body {
 public:
  explicit Body(Shader& shader) : shader_(shader), scopes_(1) {}
  Shader& shader() const { return shader_; }

  void line(const std::string& statement);
  // `open("if (x)")` ... `close()`. An `else` is opened after its `if` is closed.
  void open(const std::string& header);
  void close();
  // Adds the function to the shader.
  void define(const std::string& signature);

  size_t count_reads() const;

  std::string fresh_name() { return "v" + std::to_string(names_++); }
  // Names an expression, which must not read a variable that changes later.
  std::string let(const std::string& expression);
  std::string var(const std::string& initial_value);
  // Scoped memory for anything else that is worth computing once.
  const Values* recall(const std::string& key) const;
  void remember(const std::string& key, Values values) { scopes_.back()[key] = std::move(values); }

  // The u32 value of index arithmetic. Negative values wrap.
  std::string print(const Expr& index);
  // A condition, or "true" or "false" where that is certain.
  std::string less(const Expr& a, const Expr& b);
  // A u32 expression as index arithmetic, limited to extent - 1.
  Expr clamped(const std::string& expression, const Dim& extent);
  // q must be below ceil(extent / 4).
  Quad quad(const Expr& q, const Dim& extent);

 private:
  std::string print(const Atom& atom);

  Shader& shader_;
  std::string text_;
  std::vector<std::unordered_map<std::string, Values>> scopes_;
  int names_ = 0;
};

}  // namespace weft::kernels
