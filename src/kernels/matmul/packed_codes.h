#pragma once

#include "kernels/emit/cursor.h"
#include "kernels/emit/hooks.h"

namespace weft::kernels {

// Some elements of a right operand, as a factor and perhaps a scale.
struct ScaledFactor {
  const Node *factor, *scale;
  Lanes lanes;
};

// `gathered` says where a gather finds lanes in its data.
ScaledFactor scaled_factor(Cursor operand, const Program& program,
                           const std::function<Lanes(const Node& gather, const Lanes&)>& gathered);
// The same, where the formula computes what is gathered.
ScaledFactor scaled_factor(Cursor operand, const Program& program, Formula& formula);

// Weights of four bits, which fill one word or one vector of stored bytes and share a scale and a zero point.
struct Nibbles {
  TensorId bytes;
  Expr vector;
  Cursor scale, zero;
};

std::optional<Nibbles> find_nibbles(const Job& job, const ScaledFactor& weights);

// As a vec2f.
Value scale_and_zero(Formula& formula, const Nibbles& nibbles);

// What define_half_load does, in half the steps, if the octets are nibbles with f16 scales. Says whether they are.
bool define_nibble_load(Shader& shader, std::string name, const Matrices& matrices);

// Whether these integers are bytes, perhaps less a zero point that they all share.
bool are_offset_bytes(Cursor integers, const Program& program);

// The values of float(code) - zero point, where the codes are bit fields of whole vectors of stored bytes and the zero
// points are integers. Nothing for any other formula.
//
// Each field stays where it is, and becomes the mantissa of a float whose exponent makes its lowest bit count 1. That
// takes one bitwise step and one subtraction, where shifting, masking and converting take three slower ones.
std::optional<Values> centered_codes(Formula& formula, Body& body, const Node* node, const Lanes& lanes);

}  // namespace weft::kernels
