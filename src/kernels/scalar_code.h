#pragma once

#include <span>
#include <string>

#include "ir/graph.h"

// The WGSL for single values. Operands must be names or calls, since a formula may repeat them.
namespace weft::kernels {

// 16-bit floats are held as f32, narrow integers as i32 or u32, and all 64-bit types as vec2u with the low word first.
std::string_view register_type(ir::DType type);
std::string literal(const ir::HostTensor& scalar);

// Between a value and its bits in memory: a u32 with nothing above them, or a vec2u.
std::string from_bits(ir::DType type, const std::string& bits);
std::string to_bits(ir::DType type, const std::string& value);

// `operand_type` is that of the last operand.
std::string call(ir::Fn fn, ir::DType operand_type, ir::DType result_type, std::span<const std::string> operands);
// A quotient or square root of f32, correctly rounded.
std::string precise_call(ir::Fn fn, std::span<const std::string> operands);
// The value as a store and a load would leave it.
std::string rounded(ir::DType type, const std::string& value);
// One step of a reduction.
std::string combine(ir::Reduction how, ir::DType type, const std::string& a, const std::string& b);

}  // namespace weft::kernels
