#pragma once

#include <compare>
#include <functional>
#include <memory>

#include "base/pauses.h"
#include "ir/build.h"
#include "onnx/model.h"
#include "ops/lowering/index_checks.h"
#include "ops/lowering/signature.h"

namespace weft::ops {

// A run of a graph's nodes that is compiled as one piece. Most models are one stage. A stage ends early at a node that
// needs the runtime's help, and the next stage starts at that same node with the answer in hand.
struct Stage {
  struct Answer {
    uint32_t request;  // Which of the first node's requests.
    uint32_t count;
    auto operator<=>(const Answer&) const = default;
  };

  const onnx::Graph* graph = nullptr;
  size_t first_node = 0;
  // The arguments: these named values, then the answers.
  std::vector<std::string> names;
  std::vector<Answer> answers;

  bool operator<(const Stage& other) const;
};

// The first stage of a graph, which takes its inputs and then the outer values that it captures.
Stage entry_stage(const onnx::Graph& graph, const std::vector<std::string>& captures = {});

// Why a stage ended early. Its last `operand_count` results are for the request, and the others for `next`.
struct Break {
  enum class Request : uint8_t {
    read,    // Bring the operand to the host.
    call,    // Run `body` on the operands.
    repeat,  // Run `body` as a Loop, with the Loop's inputs and then the captures as operands.
    scan,    // Run `body` for each step of a Scan, with the states, the scanned inputs and the captures as operands.
    // The first operand of these is a sequence's handle.
    open,    // Give the sequence itself.
    at,      // Give the tensor at a position.
    insert,  // Give a handle with a tensor added before a position, or else at the end.
    erase,   // Give a handle without the tensor at a position.
  };

  Request request = Request::read;
  Stage body;
  size_t operand_count = 0;
  Stage next;
  size_t state_count = 0;  // Of a Scan.
};

struct LoweredStage {
  std::unique_ptr<ir::Symbols> symbols;
  std::unique_ptr<ir::Graph> graph;
  Signature signature;
  IndexChecks checks{};
  std::vector<ir::Bundle<ir::Value>> results;
  std::optional<Break> interruption;
  bool ends_model = false;  // Then the results are the model's outputs.
};

// Hears of a node that cannot be lowered. The lowering then goes on, with the node's first input for its outputs.
using NodeErrorHandler = std::function<void(const onnx::Node&, const Error&)>;

struct LowerOptions {
  // Of the stage's other variants. Sizes that differ from theirs become symbolic, whatever their provenance.
  std::vector<const Signature*> earlier{};
  NodeErrorHandler on_node_error{};
  // Whether free sizes may also be 1 in later calls.
  bool is_general = false;
  Pauses* pauses = nullptr;
};

// Lowers a stage to primitives, with the sizes of this call as hints.
Task<LoweredStage> lower(const onnx::Model& model, const Stage& stage, const Arguments& arguments,
                         LowerOptions options = {});

}  // namespace weft::ops
