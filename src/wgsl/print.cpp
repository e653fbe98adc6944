#include "wgsl/print.h"

#include <bit>
#include <cmath>

#include "base/text.h"
#include "wgsl/buffers.h"
#include "wgsl/bypasses.h"

namespace weft::wgsl {
namespace {

using kir::Value;

constexpr const char* kTintMatrices = R"(enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
)";

constexpr const char* kNagaMatrices = R"(enable wgpu_cooperative_matrix;
alias Left = coop_mat{0}x{0}<f16, A>;
alias Right = coop_mat{0}x{0}<f16, B>;
alias Sums = coop_mat{0}x{0}<f32, C>;
)";

std::string matrix_preamble(const ir::SubgroupMatrix& matrix) {
  return matrix.is_typed ? format(fmt::runtime(kNagaMatrices), matrix.m) : kTintMatrices;
}

constexpr const char* kEntryPoint = R"(
@compute @workgroup_size({})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) count: vec3u, @builtin(local_invocation_index) thread: u32{}) {{
  let group = sizes[0].x + id.y * count.x + id.x;
  if (group < sizes[0].y) {{ before_run(thread); run(group, thread{}); after_run(group, thread); }}
}}
)";

// How tightly a value binds. WGSL ranks only arithmetic and comparisons, and wants brackets around all else.
enum class Rank : uint8_t { unranked, comparison, sum, product, atom };

Rank rank_of(const Value& value) {
  if (value->kind != Value::Kind::operation) return Rank::atom;
  if (value->operands.size() == 1) return Rank::unranked;
  if (value->name == "+" || value->name == "-") return Rank::sum;
  if (value->name == "*" || value->name == "/" || value->name == "%") return Rank::product;
  return value.type().scalar != value->operands[0].type().scalar ? Rank::comparison : Rank::unranked;
}

class Printer {
 public:
  Printer(const kir::Module& module, const ir::Target& target) : module_(module), target_(target) {}

  std::string shader() {
    add(declare_buffers(module_));
    for (const auto& [name, value] : module_.constants) text_ += format("const {} = {}u;\n", name, value);
    for (const auto& [name, type] : module_.aliases) text_ += format("alias {} = {};\n", name, spell(type));
    for (const Value& variable : module_.workgroup_variables)
      text_ += format("var<workgroup> {};\n", declare(variable));
    for (const Value& variable : module_.private_variables) text_ += format("var<private> {};\n", declare(variable));
    for (const kir::Function& function : module_.functions) {
      const std::string result = function.result == kir::kVoid ? "" : spell(function.result);
      const std::string parameters = join(function.parameters, ", ", [&](const Value& x) { return declare(x); });
      add({function.name, format("fn {}({}){}{}", function.name, parameters, result.empty() ? "" : " -> ", result),
           result, function.body});
    }
    for (const std::string_view name : module_.sources) add(source(name));
    const bool matrices = module_.matrix.has_value();
    text_ += format(fmt::runtime(kEntryPoint), module_.threads, matrices ? ", @builtin(subgroup_id) subgroup: u32" : "",
                    matrices ? ", subgroup" : "");
    // The list grows as library functions call others.
    for (size_t done = 0; done < called_.size();) add(*called_[done++]);
    return format("{}{}{}", uses_f16_ ? "enable f16;\n" : "", matrices ? matrix_preamble(*module_.matrix) : "", text_);
  }

 private:
  void add(const Source& source) {
    for (const std::string& declaration : source.declarations) text_ += declaration + "\n";
    for (const SourceFunction& function : source.functions) add(function);
  }

  void add(SourceFunction function) {
    unroll(function.body, module_.constants);
    if (target_.needs_bypasses)
      add_bypasses(function.body,
                   function.result.empty() ? kir::Values() : kir::Values{verbatim(function.result + "()")});
    text_ += function.signature + " ";
    add(function.body, 0);
    text_ += "\n";
  }

  void add(const kir::Block& block, size_t depth) {
    const bool is_short = block.empty() || (block.size() == 1 && block[0].body.empty());
    text_ += '{';
    for (const kir::Statement& statement : block) {
      text_ += is_short ? " " : "\n" + std::string(depth + 2, ' ');
      add(statement, depth + 2);
    }
    text_ += is_short ? " }" : "\n" + std::string(depth, ' ') + "}";
  }

  void add(const kir::Statement& statement, size_t depth) {
    using enum kir::Statement::Kind;
    const std::string head = head_of(statement);
    text_ += head;
    if (statement.kind < scope) {
      text_ += ';';
      return;
    }
    add(statement.body, depth);
    const kir::Block& otherwise = statement.otherwise;
    if (otherwise.empty()) return;
    text_ += " else ";
    otherwise.size() == 1 && otherwise[0].kind == branch ? add(otherwise[0], depth) : add(otherwise, depth);
  }

  std::string head_of(const kir::Statement& statement) {
    using enum kir::Statement::Kind;
    std::vector<std::string> x;
    for (const Value& value : statement.values) x.push_back(spell(value));
    switch (statement.kind) {
      case let:
        return "let " + x[0] + " = " + x[1];
      case constant:
        return "const " + x[0] + " = " + x[1];
      case var:
        return "var " + x[0] + " = " + x[1];
      case assign:
        return x[0] + " = " + x[1];
      case ret:
        return x.empty() ? "return" : "return " + x[0];
      case exit:
        return "break";
      case branch:
        return "if " + x[0] + " ";
      case loop:
        return x.empty() ? "loop " : format("for (var {0} = {1}; {0} < {2}; {0} += {3}) ", x[0], x[1], x[2], x[3]);
      default:
        return x.empty() ? "" : statement.kind == run ? x[0] : x[0] + " ";
    }
  }

  std::string declare(const Value& name) { return name->name + ": " + spell(name.type()); }

  std::string spell(kir::Type type) {
    constexpr const char* kScalars[] = {"", "bool", "i32", "u32", "f32", "f16"};
    uses_f16_ |= type.scalar == kir::Scalar::f16;
    if (type.length != 0) return format("array<{}, {}>", spell(type.element()), type.length);
    const char* scalar = kScalars[static_cast<size_t>(type.scalar)];
    return type.lanes == 1 ? scalar : format("vec{}<{}>", type.lanes, scalar);
  }

  std::string spell_literal(kir::Type type, uint32_t bits) {
    if (type == kir::kBool) return bits != 0 ? "true" : "false";
    if (type == kir::kU32) return format("{}u", bits);
    if (type == kir::kI32) return format("i32({})", static_cast<int32_t>(bits));
    // WGSL has no literal for infinity or NaN, and shader compilers round decimals near the ends of the range badly.
    const auto value = std::bit_cast<float>(bits);
    const bool is_ordinary = bits == 0 || (std::abs(value) > 1e-30F && std::abs(value) < 1e30F);
    return is_ordinary ? format("{}f", value) : spell(call("float_from_bits", kir::kF32, {int64_t{bits}}));
  }

  std::string operand(const Value& value, Rank least) {
    return rank_of(value) >= least ? spell(value) : "(" + spell(value) + ")";
  }

  // A bare `<` among arguments could pass for the start of a template list.
  std::string arguments(const Value& value) {
    return "(" +
           join(value->operands, ", ",
                [&](const Value& x) { return operand(x, x->name == "<" ? Rank::sum : Rank::unranked); }) +
           ")";
  }

  std::string spell_operation(const Value& value) {
    const kir::Values& x = value->operands;
    // A negative literal would make a decrement.
    if (x.size() == 1) return value->name + " " + operand(x[0], Rank::atom);
    const Rank rank = rank_of(value);
    const Rank right = rank == Rank::comparison ? Rank::sum : rank == Rank::sum ? Rank::product : Rank::atom;
    const std::string left = operand(x[0], rank >= Rank::sum ? rank : right);
    return left + " " + value->name + " " + operand(x[1], right);
  }

  void link(const std::string& name) {
    const SourceFunction* function = library_function(name);
    if (function != nullptr && std::ranges::count(called_, function) == 0) called_.push_back(function);
  }

  std::string spell(const Value& value) {
    using enum Value::Kind;
    const kir::Values& x = value->operands;
    switch (value->kind) {
      case literal:
        return spell_literal(value.type(), static_cast<uint32_t>(value->number));
      case uniform:
        return format("sizes[{}].{}", value->number / 4, "xyzw"[value->number % 4]);
      case operation:
        return spell_operation(value);
      case call:
        link(value->name);
        return value->name + arguments(value);
      case construct:
        return spell(value.type()) + arguments(value);
      case bitcast:
        return "bitcast<" + spell(value.type()) + ">" + arguments(value);
      case lane:
        return operand(x[0], Rank::atom) + "." + "xyzw"[value->number];
      case element:
        return operand(x[0], Rank::atom) + "[" + spell(x[1]) + "]";
      case access:
        return accessor_name(value->number, value->access) + arguments(value);
      default:
        for (const Value& called : x) link(called->name);
        return value->name;
    }
  }

  const kir::Module& module_;
  const ir::Target& target_;
  std::string text_;
  std::vector<const SourceFunction*> called_;
  bool uses_f16_ = false;
};

}  // namespace

std::string print(const kir::Module& module, const ir::Target& target) { return Printer(module, target).shader(); }

}  // namespace weft::wgsl
