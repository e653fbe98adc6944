#pragma once

#include <initializer_list>

#include "ops/node.h"

// Checked forms of a node's attributes and inputs.
namespace weft::ops {

// A string attribute that must be one of `options`. The first is the default.
std::string choice_attr(Node& n, std::string_view name, std::initializer_list<const char*> options);
int64_t positive_attr(Node& n, std::string_view name, std::optional<int64_t> fallback = {});

// Empty if the input is left out.
Value optional_input(Node& n, size_t index);
Value input_of_rank(Node& n, size_t index, int rank);
Value input_of_rank_at_least(Node& n, size_t index, int rank);
// An input with one element, as a scalar.
Value scalar_input(Node& n, size_t index);
// An input whose elements are sizes.
Shape shape_input(Node& n, size_t index);
// A list that was an attribute before opset `input_since`, and is an input from then on. Empty if absent.
std::vector<Dim> list_argument(Node& n, std::string_view name, size_t index, int input_since);

// Counts negative axes from the end, and refuses repeated ones.
Axes distinct_axes(const std::vector<Dim>& axes, int rank);
// The axes that an attribute lists, or all of them.
Axes axes_attr(Node& n, std::string_view name, int rank);
Axes axis_range(int first, int end);

void check_count(std::string_view what, size_t count, size_t expected);
void check_shape(std::string_view what, Value x, const Shape& expected);

}  // namespace weft::ops
