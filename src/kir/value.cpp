#include "kir/value.h"

#include <bit>
#include <numeric>

#include "base/error.h"
#include "base/math.h"

namespace weft::kir {

int width_of(Access access) { return access < Access::write_bits ? 1 << (static_cast<int>(access) % 3) : 1; }

Value::Value(int64_t number) : Value(literal(kU32, static_cast<uint32_t>(number))) {}

Value::Value(Data data) {
  const uint64_t tag = static_cast<uint64_t>(data.kind) | static_cast<uint64_t>(data.access) << 8U;
  data.hash = mix(mix(tag | data.type.hash() << 16U, data.number), hash_of(data.name));
  for (const Value& operand : data.operands) data.hash = mix(data.hash, operand->hash);
  data_ = std::make_shared<const Data>(std::move(data));
}

Value Value::lane(size_t number) const { return Value({Kind::lane, type().element(), {}, {*this}, number}); }

Values Value::lanes() const {
  Values all;
  while (all.size() < type().lanes) all.push_back(lane(all.size()));
  return all;
}

Value Value::operator[](const Value& index) const {
  return Value({Kind::element, type().element(), {}, {*this, index}});
}

Value literal(Type type, uint64_t bits) { return Value({.kind = Value::Kind::literal, .type = type, .number = bits}); }
Value real(float value) { return literal(kF32, std::bit_cast<uint32_t>(value)); }
Value boolean(bool value) { return literal(kBool, value ? 1 : 0); }
bool is_true(const Value& x) { return x->kind == Value::Kind::literal && x.type() == kBool && x->number != 0; }
bool is_false(const Value& x) { return x->kind == Value::Kind::literal && x.type() == kBool && x->number == 0; }

Value named(std::string name, Type type) { return Value({Value::Kind::name, type, std::move(name)}); }
Value uniform(size_t word) { return Value({.kind = Value::Kind::uniform, .type = kU32, .number = word}); }

Value call(std::string function, Type result, Values arguments) {
  return Value({Value::Kind::call, result, std::move(function), std::move(arguments)});
}

Value construct(Type type, Values operands) { return Value({Value::Kind::construct, type, {}, std::move(operands)}); }

Value vector_of(Values lanes) {
  const Type type = lanes[0].type().vector(lanes.size());
  return lanes.size() == 1 ? lanes[0] : construct(type, std::move(lanes));
}

Value convert(const Value& x, Type type) { return x.type() == type ? x : construct(type, {x}); }
Value bitcast(const Value& x, Type type) { return x.type() == type ? x : Value({Value::Kind::bitcast, type, {}, {x}}); }

Value access(size_t buffer, Access how, Values operands) {
  const Type type = is_read(how) || how == Access::exchange ? kU32.vector(width_of(how)) : kVoid;
  return Value({Value::Kind::access, type, {}, std::move(operands), buffer, how});
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  expect(if_true.type() == if_false.type(), "choices of one type");
  return is_true(condition) ? if_true : call("select", if_true.type(), {if_false, if_true, condition});
}

Value operation(const char* symbol, Values operands) {
  const std::string_view name = symbol;
  const Type left = operands.front().type(), right = operands.back().type();
  const bool shifts = name == "<<" || name == ">>";
  expect(right.scalar == (shifts ? Scalar::u32 : left.scalar), "operands of one type");
  const bool compares = !shifts && (name[0] == '<' || name.back() == '=');
  const Type type = (compares ? kBool : left).vector(std::max(left.lanes, right.lanes));
  return Value({Value::Kind::operation, type, symbol, std::move(operands)});
}

Value operator&(const Value& a, const Value& b) {
  return is_true(a) || is_false(b) ? b : is_true(b) || is_false(a) ? a : operation("&", {a, b});
}

Value sum_of(const Values& terms) { return std::accumulate(terms.begin() + 1, terms.end(), terms.front()); }

}  // namespace weft::kir
