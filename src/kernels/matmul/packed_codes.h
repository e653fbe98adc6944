#pragma once

#include "kernels/emit/formula.h"

namespace weft::kernels {

// The values of float(code) - zero point, where the codes are bit fields of whole vectors of stored bytes and the zero
// points are integers. Nothing for any other formula.
//
// Each field stays where it is, and becomes the mantissa of a float whose exponent makes its lowest bit count 1. That
// takes one bitwise step and one subtraction, where shifting, masking and converting take three slower ones.
std::optional<Values> centered_codes(Formula& formula, Body& body, const Node* node, const Lanes& lanes);

}  // namespace weft::kernels
