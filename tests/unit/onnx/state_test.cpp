#include "onnx/state.h"

#include <gtest/gtest.h>

namespace weft::onnx {
namespace {

ValueInfo value(const char* name, int64_t length = -1) {
  return {.name = name, .shape = {{{1, ""}, {length, ""}, {8, ""}}}};
}

std::string states_of(const Graph& graph) {
  return join(find_states(graph), ", ", [&](const State& state) {
    return format("{} {} {}", graph.inputs[state.input].name, state.grows ? "grows to" : "becomes",
                  graph.outputs[state.output].name);
  });
}

TEST(States, AreNotFoundInANodeWithoutOperands) {
  EXPECT_EQ(states_of({{{.type = "Identity", .outputs = {"y"}}}, {value("x")}, {value("y")}}), "");
}

TEST(States, AreFoundByTheirOperatorsWhateverTheirNames) {
  const Graph graph{{{.type = "Concat", .inputs = {"a", "x"}, .outputs = {"joined"}},
                     {.type = "Identity", .inputs = {"joined"}, .outputs = {"b"}},
                     {.type = "GRU", .inputs = {"joined", "w", "r", "", "", "c"}, .outputs = {"y", "d"}},
                     {.type = "Concat", .inputs = {"x", "y"}, .outputs = {"result"}}},
                    {value("x"), value("a"), value("c", 4)},
                    {value("result"), value("b"), value("d", 4)}};
  EXPECT_EQ(states_of(graph), "a grows to b, c becomes d");
}

TEST(States, AreFoundByTheNamesThatExportersGive) {
  const Graph graph{{},
                    {value("past_key_values.0.key"), value("past_conv.1", 3), value("past_key_values.0.encoder.key")},
                    {value("present_conv.1", 3), value("present.0.key"), value("present.0.encoder.key")}};
  EXPECT_EQ(states_of(graph), "past_conv.1 becomes present_conv.1, past_key_values.0.key grows to present.0.key");
}

}  // namespace
}  // namespace weft::onnx
