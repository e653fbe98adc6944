"""The source of every expected value in the tests and the benchmark: ONNX Runtime on the CPU."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# For each product of bytes, the positions of the activation's zero point, the weights and the weights' zero point.
BYTE_PRODUCTS: dict[str, list[tuple[int | None, int, int]]] = {
    "ConvInteger": [(2, 1, 3)],
    "DynamicQuantizeLSTM": [(None, 1, 9), (None, 2, 11)],
    "DynamicQuantizeMatMul": [(None, 1, 3)],
    "MatMulInteger": [(2, 1, 3)],
    "MatMulIntegerToFloat": [(4, 1, 5)],
    "QAttention": [(6, 1, 7)],
    "QGemm": [(2, 3, 5)],
    "QLinearConv": [(2, 3, 5)],
    "QLinearMatMul": [(2, 3, 5)],
}


def ort_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """Runs the graph as written, so that a fault in one of ORT's fusions cannot become the truth.

    Integer products are exact on every processor, and none is used in place of a float product.
    """
    proto = onnx.load_from_string(model) if isinstance(model, bytes) else onnx.load(model, load_external_data=False)
    if make_products_exact(proto.graph):
        if not isinstance(model, bytes):
            onnx.load_external_data_for_model(proto, str(Path(model).parent))
        model = proto.SerializeToString()
    del proto
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False  # It would keep many gigabytes for the largest models.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Other processes share the cores.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def graphs_within(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph and all its subgraphs, innermost first."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_within(attribute.g)
    yield graph


def make_products_exact(root: onnx.GraphProto) -> bool:
    """Says whether anything had to change.

    Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, which saturate. Its uint8 x uint8 products are
    exact, so signed weights and their zero points move up by 128.
    """
    signed = set()
    for graph in graphs_within(root):
        signed |= {tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.INT8}
        signed |= {
            v.name for v in (*graph.input, *graph.value_info) if v.type.tensor_type.elem_type == TensorProto.INT8
        }
    changed = False
    for graph in graphs_within(root):
        for index, node in reversed(list(enumerate(graph.node))):
            for attribute in node.attribute:
                if attribute.name == "accuracy_level" and attribute.i != 0:  # It lets ORT round activations.
                    attribute.i, changed = 0, True
            for activation_zero, weights, zero in BYTE_PRODUCTS.get(node.op_type, []):
                is_signed = {position for position, name in enumerate(node.input) if name in signed}
                if is_signed & {weights, zero} and not is_signed & {0, activation_zero}:
                    node.input.extend([""] * (zero + 1 - len(node.input)))
                    for step in reversed(to_unsigned(node, weights) + to_unsigned(node, zero)):
                        graph.node.insert(index, step)
                    changed = True
    return changed


def to_unsigned(node: onnx.NodeProto, position: int) -> list[onnx.NodeProto]:
    """Gives the node a uint8 input in place of an int8 one, and returns the nodes that compute it."""
    source, name = node.input[position], f"{next(filter(None, node.output))}.unsigned{position}"
    node.input[position] = name
    if not source:
        return [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(128, np.uint8)))]
    return [
        helper.make_node("Constant", [], [f"{name}.shift"], value=numpy_helper.from_array(np.array(128, np.int32))),
        helper.make_node("Cast", [source], [f"{name}.wide"], to=TensorProto.INT32),
        helper.make_node("Add", [f"{name}.wide", f"{name}.shift"], [f"{name}.shifted"]),
        helper.make_node("Cast", [f"{name}.shifted"], [name], to=TensorProto.UINT8),
    ]
