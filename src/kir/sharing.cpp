#include "kir/sharing.h"

#include <algorithm>
#include <bit>

#include "base/math.h"

namespace weft::kir {
namespace {

bool is_size(const Value& value) { return value->kind == Value::Kind::literal && value.type() == kU32; }

uint64_t outline_of(const Value& value, Literals& literals) {
  if (is_size(value)) literals.push_back(static_cast<uint32_t>(value->number));
  if (value->operands.empty()) return is_size(value) ? 0 : value->hash;
  uint64_t hash = mix(mix(value.type().hash(), value->number), hash_of(value->name));
  hash = mix(hash, static_cast<uint64_t>(value->kind) << 8U | static_cast<uint64_t>(value->access));
  for (const Value& operand : value->operands) hash = mix(hash, outline_of(operand, literals));
  return hash;
}

uint64_t outline_of(const Block& block, Literals& literals) {
  uint64_t hash = 0;
  for (const Statement& statement : block) {
    hash = mix(hash, static_cast<uint64_t>(statement.kind));
    for (const Value& value : statement.values) hash = mix(hash, outline_of(value, literals));
    hash = mix(hash, outline_of(statement.body, literals));
    hash = mix(hash, outline_of(statement.otherwise, literals));
  }
  return hash;
}

// Meets the literals in the order in which `outline` lists them.
class Generalizer {
 public:
  Generalizer(Module& module, const std::vector<Literals>& members)
      : module_(module), members_(members), added_(members.size()) {}

  std::vector<Literals> run() {
    for (Function& function : module_.functions) rewrite(function.body);
    return std::move(added_);
  }

 private:
  void rewrite(Block& block) {
    for (Statement& statement : block) {
      for (Value& value : statement.values) value = rewrite(value);
      rewrite(statement.body);
      rewrite(statement.otherwise);
    }
  }

  Value rewrite(const Value& value) {
    if (is_size(value)) return value_of(next_column());
    if (value->operands.empty()) return value;
    Value::Data data = *value;
    const bool divides = data.kind == Value::Kind::operation && (data.name == "/" || data.name == "%");
    if (divides && is_size(data.operands[1])) return divide(rewrite(data.operands[0]), data.name == "/");
    for (Value& operand : data.operands) operand = rewrite(operand);
    return Value(std::move(data));
  }

  // GPUs have no integer division, which a literal spares them and a power of two does too.
  Value divide(const Value& dividend, bool is_quotient) {
    Literals divisors = next_column();
    if (is_common(divisors) || !std::ranges::all_of(divisors, std::has_single_bit<uint32_t>))
      return is_quotient ? dividend / value_of(divisors) : dividend % value_of(divisors);
    for (uint32_t& divisor : divisors) divisor = is_quotient ? std::countr_zero(divisor) : divisor - 1;
    return is_quotient ? dividend >> value_of(divisors) : dividend & value_of(divisors);
  }

  // Each member's next literal.
  Literals next_column() {
    Literals column;
    for (const Literals& member : members_) column.push_back(member[next_]);
    ++next_;
    return column;
  }

  static bool is_common(const Literals& column) { return std::ranges::count(column, column[0]) == std::ssize(column); }

  Value value_of(const Literals& column) {
    if (is_common(column)) return int64_t{column[0]};
    const auto [place, is_new] = words_.try_emplace(column, kReservedUniforms + module_.uniforms.size());
    if (is_new) module_.uniforms.emplace_back(column[0]);
    for (size_t i = 0; is_new && i < column.size(); ++i) added_[i].push_back(column[i]);
    return uniform(place->second);
  }

  Module& module_;
  const std::vector<Literals>& members_;
  std::vector<Literals> added_;
  std::map<Literals, size_t> words_;
  size_t next_ = 0;
};

}  // namespace

uint64_t outline(const Module& module, Literals& literals) {
  uint64_t hash = mix(module.threads, module.uniforms.size());
  for (const std::string_view source : module.sources) hash = mix(hash, hash_of(source));
  for (const auto& [name, value] : module.constants) hash = mix(mix(hash, hash_of(name)), value);
  for (const auto& [name, type] : module.aliases) hash = mix(mix(hash, hash_of(name)), type.hash());
  for (const Value& variable : module.workgroup_variables) hash = mix(hash, variable->hash);
  for (const Value& variable : module.private_variables) hash = mix(hash, variable->hash);
  for (const Buffer& buffer : module.buffers) {
    hash =
        mix(mix(mix_all(hash, buffer.accesses), buffer.segments), buffer.segment_words + (buffer.is_partial ? 1 : 0));
    hash = mix(hash, buffer.pool_offset.value_or(UINT64_MAX));
  }
  for (const Function& function : module.functions) {
    for (const Value& parameter : function.parameters) hash = mix(hash, parameter->hash);
    hash = mix(mix(hash, hash_of(function.name)), outline_of(function.body, literals));
  }
  return hash;
}

std::vector<Literals> generalize(Module& module, const std::vector<Literals>& members) {
  return members.size() > 1 ? Generalizer(module, members).run() : std::vector<Literals>(1);
}

}  // namespace weft::kir
