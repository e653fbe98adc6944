#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// The kernel IR: typed expressions (this file), and the statements and functions of a shader (module.h).
namespace weft::kir {

enum class Scalar : uint8_t { none, boolean, i32, u32, f32, f16 };

// What a register holds, whatever the type of the tensor that it came from.
struct Type {
  Scalar scalar = Scalar::none;
  uint8_t lanes = 1;
  uint32_t length = 0;  // Of an array.

  constexpr Type vector(size_t count) const { return {scalar, static_cast<uint8_t>(count)}; }
  Type array(int64_t count) const { return {scalar, lanes, static_cast<uint32_t>(count)}; }
  Type element() const { return length != 0 ? Type{scalar, lanes} : Type{scalar}; }
  uint64_t hash() const { return static_cast<uint64_t>(scalar) | uint64_t{lanes} << 8U | uint64_t{length} << 16U; }
  bool operator==(const Type&) const = default;
};

constexpr Type kVoid{}, kBool{Scalar::boolean}, kI32{Scalar::i32}, kU32{Scalar::u32}, kF32{Scalar::f32},
    kF16{Scalar::f16};

// Buffers hold raw words, so that no type needs a device feature. A position counts runs of the access's width.
enum class Access : uint8_t {
  read1,  // (position) -> words
  read2,
  read4,
  write1,  // (position, words)
  write2,
  write4,
  write_bits,  // (position, mask, bits), in a word that others write too
  exchange,    // (position, expected, desired) -> the word that was there
};
inline bool is_read(Access access) { return access <= Access::read4; }
// In words.
int width_of(Access access);

class Value;
using Values = std::vector<Value>;

// An immutable expression. Builder::let gives one a name, so that it is computed once.
class Value {
 public:
  enum class Kind : uint8_t {
    literal,    // `number` holds the bits; those of an f32 for any float.
    name,       // Of a parameter, a local or a global.
    uniform,    // `number` is its word in the uniform block.
    operation,  // `name` is C's operator, with one operand or two.
    call,       // Of a built-in, a library function or a hook.
    construct,  // A conversion, a vector or an array. Without operands it is zero.
    bitcast,
    lane,     // `number` says which.
    element,  // Of an array or a vector, at an index.
    access,   // `number` is the buffer.
    source,   // Handwritten text, in `name`. The operands are the calls in it, and `number` is 1 if it branches.
  };
  struct Data {
    Kind kind;
    Type type;
    std::string name{};
    Values operands{};
    uint64_t number = 0;
    Access access = Access::read1;
    uint64_t hash = 0;  // Set by Value.
  };

  Value() = default;
  Value(int64_t number);  // NOLINT: implicit, as a u32 literal
  explicit Value(Data data);

  const Data& operator*() const { return *data_; }
  const Data* operator->() const { return data_.get(); }
  explicit operator bool() const { return data_ != nullptr; }
  Type type() const { return data_->type; }
  // Whether the two are spelled alike. `equal` compares them in the shader.
  bool operator==(const Value& other) const { return data_->hash == other->hash; }

  Value lane(size_t number) const;
  Values lanes() const;
  Value operator[](const Value& index) const;

 private:
  std::shared_ptr<const Data> data_;
};

Value literal(Type type, uint64_t bits);
Value real(float value);
Value boolean(bool value);
// Whether a condition is certain.
bool is_true(const Value& condition);
bool is_false(const Value& condition);

Value named(std::string name, Type type = kU32);
Value uniform(size_t word);
Value call(std::string function, Type result, Values arguments = {});
Value construct(Type type, Values operands = {});
// A vector of the lanes, or the only one.
Value vector_of(Values lanes);
// Numerically. It is `x` itself if that has the type.
Value convert(const Value& x, Type type);
Value bitcast(const Value& x, Type type);
Value access(size_t buffer, Access how, Values operands);
Value select(const Value& condition, const Value& if_true, const Value& if_false);

Value operation(const char* symbol, Values operands);
inline Value operator+(const Value& a, const Value& b) { return operation("+", {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return operation("-", {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return operation("*", {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return operation("/", {a, b}); }
inline Value operator%(const Value& a, const Value& b) { return operation("%", {a, b}); }
inline Value operator|(const Value& a, const Value& b) { return operation("|", {a, b}); }
inline Value operator<<(const Value& a, const Value& b) { return operation("<<", {a, b}); }
inline Value operator>>(const Value& a, const Value& b) { return operation(">>", {a, b}); }
inline Value operator<(const Value& a, const Value& b) { return operation("<", {a, b}); }
inline Value operator>=(const Value& a, const Value& b) { return operation(">=", {a, b}); }
inline Value equal(const Value& a, const Value& b) { return operation("==", {a, b}); }
// Both are logical on booleans, and the second folds certain ones.
inline Value operator~(const Value& x) { return operation(x.type().scalar == Scalar::boolean ? "!" : "~", {x}); }
Value operator&(const Value& a, const Value& b);
// Adds them up from the first.
Value sum_of(const Values& terms);

}  // namespace weft::kir
