#include "runtime/traffic.h"

#include <algorithm>
#include <map>

namespace weft::runtime {
namespace {

using namespace ir;

// Whether each element of the node needs at most one of each input.
bool only_picks(const Node& node) {
  return is_view(node) || node.op == Op::elementwise || node.op == Op::gather || node.op == Op::pad ||
         node.op == Op::concat;
}

// How many elements of each stored node the root needs, at most.
std::unordered_map<const Node*, int64_t> elements_read(const Node* root, const kernels::Program& program,
                                                       std::span<const int64_t> symbols) {
  const auto users_first = [](const Node* a, const Node* b) { return a->id > b->id; };
  std::map<const Node*, int64_t, decltype(users_first)> wanted = {{root, INT64_MAX}};
  std::unordered_map<const Node*, int64_t> read;
  for (const auto& [node, asked] : wanted) {
    const int64_t count = std::min(asked, node->size().evaluate(symbols));
    if (node != root && program.stored.contains(node)) {
      read[node] = count;
      continue;
    }
    for (const Node* input : node->inputs) wanted[input] += only_picks(*node) ? count : input->size().evaluate(symbols);
  }
  return read;
}

}  // namespace

uint64_t traffic_of(const kernels::Kernel& kernel, const kernels::Program& program, std::span<const int64_t> symbols) {
  const std::unordered_map<const Node*, int64_t> read = elements_read(kernel.root, program, symbols);
  uint64_t bytes = 0;
  for (const kernels::Binding& binding : kernel.bindings) {
    if (binding.segment != 0) continue;
    const kernels::Storage& tensor = program.tensors[binding.tensor];
    const auto part = read.find(tensor.node);
    bytes += byte_size(tensor.dtype, part != read.end() ? part->second : tensor.size().evaluate(symbols));
  }
  return bytes;
}

}  // namespace weft::runtime
