#include "cli/inspect/verify.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/build.h"

namespace weft::ir {
namespace {

TEST(Verify, NamesThePassThatLeftABadNode) {
  Graph graph;
  const Node *x = input(graph, 0, DType::f32, {2, 3}).node(), *i = input(graph, 1, DType::i32, {2, 3}).node();
  EXPECT_NO_THROW(inspect::verify("good", {matmul(x, transpose(x)).node()}));
  const std::pair<const char*, Node> cases[] = {
      {"a type", {Op::elementwise, DType::f32, {2, 3}, {x, i}, Fn::add}},
      {"a shape", {Op::matmul, DType::f32, {2, 3}, {x, x}}},
      {"a shape", {Op::view, DType::f32, {2, 2}, {x}, View{{0, 1}, {1, 1}, {0, 2}}}},
      {"a chunk", {Op::assemble, DType::f32, {4, 3}, {x, x}, Axis{0}}},
      {"the wrong number", {Op::matmul, DType::f32, {2, 3}, {x}}},
  };
  for (const auto& [fault, node] : cases) {
    try {
      inspect::verify("my_pass", {graph.add(node)});
      ADD_FAILURE() << fault;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("after my_pass"), std::string::npos);
      EXPECT_NE(std::string(error.what()).find(fault), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace weft::ir
