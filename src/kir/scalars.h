#pragma once

#include "ir/attributes.h"
#include "kir/value.h"

// The elements of tensors in registers. Operands must be names or calls, since a formula may repeat them.
namespace weft::kir {

// What a load gives: f32 for 16-bit floats, i32 or u32 for narrow integers, and two words, the low one first, for all
// 64-bit types.
Type register_type(ir::DType type);

Value literal(const ir::HostTensor& scalar);

// Between a value and its bits in memory: a u32 with nothing above them, or two.
Value from_bits(ir::DType type, const Value& bits);
Value to_bits(ir::DType type, const Value& value);

// `operand_type` is that of the last operand. Arithmetic keeps the operands' register type.
Value compute(ir::Fn fn, ir::DType operand_type, ir::DType result_type, const Values& operands);
// A quotient or square root of f32, correctly rounded.
Value compute_precisely(ir::Fn fn, const Values& operands);
// The value as a store and a load would leave it.
Value rounded(ir::DType type, const Value& value);
// One step of a reduction.
Value combine(ir::Reduction how, ir::DType type, const Value& a, const Value& b);

}  // namespace weft::kir
