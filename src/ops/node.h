#pragma once

#include <string_view>

#include "base/error.h"
#include "ir/build.h"
#include "onnx/model.h"

namespace weft::ops {

using namespace ir;  // Operators are formulas in its vocabulary.

// A tensor, a sequence, or nothing.
using Item = Bundle<Value>;
using Results = std::vector<Item>;

class Lowerer;

// One ONNX node as its lowering sees it. An attribute or input that the lowering never asks about is an error.
class Node {
 public:
  Node(const onnx::Node& proto, std::vector<Item> inputs, Lowerer& lowerer);

  int opset() const { return proto_.opset; }
  // Unique in the model.
  uint32_t number() const { return proto_.number; }
  Graph& graph() const;

  // For operators that take any number of inputs, so it asks about them all.
  size_t input_count() const;
  bool has_input(size_t index) const;
  // Fails unless the input is a tensor.
  Value input(size_t index) const;
  // The given input, or a scalar of `type`.
  Value input_or(size_t index, DType type, double fallback) const;
  std::vector<Value> inputs() const;
  // Fails unless the input is a sequence. For a handle, the plan breaks here.
  const std::vector<Value>& sequence(size_t index);
  const Item& item(size_t index) const;
  // For inputs that the operator defines, but does not use with these attributes.
  void ignore_inputs(std::initializer_list<size_t> indices) const;

  size_t output_count() const { return proto_.outputs.size(); }
  bool wants_output(size_t index) const { return index < output_count() && !proto_.outputs[index].empty(); }

  bool has_attr(std::string_view name);
  // For attributes that cannot change a result.
  void ignore_attr(std::string_view name) { has_attr(name); }
  // Without a fallback, the attribute is required.
  int64_t int_attr(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag_attr(std::string_view name, bool fallback = false) { return int_attr(name, fallback ? 1 : 0) != 0; }
  float float_attr(std::string_view name, std::optional<float> fallback = {});
  std::string string_attr(std::string_view name, const char* fallback = nullptr);
  DType type_attr(std::string_view name, std::optional<DType> fallback = {});
  HostTensor tensor_attr(std::string_view name);
  const onnx::Graph& graph_attr(std::string_view name);
  // Lists are empty when absent.
  std::vector<int64_t> ints_attr(std::string_view name);
  std::vector<float> floats_attr(std::string_view name);
  std::vector<std::string> strings_attr(std::string_view name);

  // The elements of a small tensor that decides a shape or a branch. They come from the host if they derive from
  // constants, shapes and host-side inputs. Otherwise the plan breaks here, and they are read back from the GPU.
  // These stay symbolic, so that one plan serves all values.
  std::vector<Dim> dims_of(Value x);
  Dim dim_of(Value x);
  // The same value, as one that the host can compute. Some of it must then go through `dims_of`.
  Value on_host(Value x);
  // These are guarded, so that each value has a plan of its own.
  std::vector<int64_t> ints_of(Value x);
  int64_t int_of(Value x);
  std::vector<double> reals_of(Value x);

  // Makes a run fail unless every element of an integer tensor lies between `least` and `most`. Primitives clamp or
  // drop an index, so whatever comes from the model's data needs this, before it is narrowed to int32.
  void check_range(Value x, const Dim& least, const Dim& most, const char* what = "index",
                   const char* remedy = "check the inputs that it comes from");

  // A uint32 scalar that changes each time the node runs. The seeded one does so alike in every session.
  Value draw(bool is_seeded);

  // Lowers a subgraph in place, or has the runtime call it if its plan must break.
  Results call(const onnx::Graph& body, const std::vector<Item>& arguments);
  // Has the runtime repeat the body of a Loop, given the Loop's inputs. Each scan output is returned as a sequence.
  Results repeat(const onnx::Graph& body, const std::vector<Item>& arguments);

  const onnx::Node& proto() const { return proto_; }
  Lowerer& lowerer() const { return lowerer_; }
  void check_nothing_was_ignored() const;

 private:
  const onnx::Attribute* find_attr(std::string_view name);
  template <class T>
  T attr(std::string_view name, std::optional<T> fallback);

  const onnx::Node& proto_;
  std::vector<Item> inputs_;
  Lowerer& lowerer_;
  std::vector<std::string_view> read_attributes_;
  mutable std::vector<bool> is_input_read_ = std::vector<bool>(inputs_.size());
};

}  // namespace weft::ops
