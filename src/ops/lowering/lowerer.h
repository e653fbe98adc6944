#pragma once

#include <map>
#include <unordered_map>

#include "ops/lowering/lower.h"
#include "ops/node.h"

namespace weft::ops {

// The state of one attempt at lowering a stage, and the services behind ops::Node.
class Lowerer {
 public:
  Lowerer(const onnx::Model& model, const Stage& stage, LoweredStage& result, const NodeErrorHandler& on_node_error);
  Task<> run(const Arguments& arguments, const LowerOptions& options);

  Graph& graph() const { return *result_.graph; }
  std::vector<Dim> symbolic_elements(Value x);
  HostTensor exact_elements(Value x);
  Value on_host(Value x);
  Results call(const onnx::Node& caller, const onnx::Graph& body, const std::vector<Item>& arguments);
  Results repeat(const onnx::Node& caller, const onnx::Graph& body, const std::vector<Item>& arguments);
  // Has the runtime step through a Scan, forwards along axis 0. The next stage finds the answer in `scan_results`.
  [[noreturn]] void scan(const onnx::Node& caller, const onnx::Graph& body, std::vector<Item> operands, size_t states);
  const Results* scan_results() const;

  // A subgraph as a formula, to be looked at and not run.
  struct Formula {
    std::vector<Value> inputs;  // Placeholders.
    Results outputs;
    bool has_effects;  // Whether it also checks indices or draws random numbers.
  };
  // For inputs like `examples`. Nothing if the subgraph would need the runtime's help.
  std::optional<Formula> formula_of(const onnx::Node& caller, const onnx::Graph& body,
                                    const std::vector<Value>& examples);
  // Has the runtime serve a request about a sequence's handle. The stage that has the answer skips the operands.
  Item ask(Break::Request kind, const std::function<std::vector<Item>()>& operands);
  void check_range(const onnx::Node& node, Value x, const Dim& least, const Dim& most, const char* what,
                   const char* remedy);
  Value draw(const onnx::Node& node, bool is_seeded);
  IndexChecks& checks() const { return result_.checks; }

 private:
  // Thrown by a request that the runtime must serve.
  struct Interruption {
    Break::Request request;
    Stage body;
    std::vector<Item> operands;
    Stage::Answer answer;
    size_t state_count = 0;
  };
  struct Request {
    uint32_t number;
    const Results* answer;
  };

  Item look_up(const std::string& name);
  Results outputs_of(const onnx::Graph& graph);
  void lower_node(const onnx::Node& node);
  void fail_at(const onnx::Node& node, const std::vector<Item>& inputs, const Error& error);
  void end_stage(size_t node_index, Interruption interruption);

  Request next_request();
  // How the host can compute `x`. If it cannot, this interrupts the stage to read it.
  Signature::Probe host_formula(Value x, const Request& request) const;
  // Computes `x` on the host, and records how to do so for later calls.
  HostTensor probe(Value x, const Request& request, bool exact);
  Interruption to_subgraph(Break::Request kind, const Request& request, const onnx::Node& caller,
                           const onnx::Graph& body, std::vector<Item> operands, size_t result_count);

  const onnx::Model& model_;
  const Stage& stage_;
  LoweredStage& result_;
  const NodeErrorHandler& on_node_error_;
  std::unordered_map<std::string, Item> values_;
  std::vector<HostTensor> host_inputs_;
  std::vector<bool> is_on_host_;
  std::map<const ir::Node*, std::vector<Dim>> probed_;
  Value seeded_draw_, unseeded_draw_;
  std::unordered_map<uint32_t, uint32_t> draw_counts_;  // By node.

  // Of the stage's node being lowered. Nodes in its subgraphs make no requests of their own.
  std::map<uint32_t, Results> answers_;
  uint32_t requests_ = 0;
  int depth_ = 0;
  uint32_t draws_ = 0, placeholders_ = 0;
};

}  // namespace weft::ops
