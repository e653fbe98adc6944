"""What makes the published files hard to run. An export that has lost it would prove nothing."""

from collections.abc import Callable

import onnx
from onnx import numpy_helper


def nodes_of(graph: onnx.GraphProto, operator: str) -> list[onnx.NodeProto]:
    return [node for node in graph.node if node.op_type == operator]


def largest_reshape(graph: onnx.GraphProto) -> int:
    """In elements, among those to a constant shape."""
    constants = {node.output[0]: node.attribute[0].t for node in nodes_of(graph, "Constant")}
    shapes = (constants[node.input[1]] for node in nodes_of(graph, "Reshape") if node.input[1] in constants)
    return max(int(numpy_helper.to_array(shape).prod()) for shape in shapes)


def birefnet(graph: onnx.GraphProto) -> None:
    assert len(nodes_of(graph, "GatherND")) == 80, "twenty deformable convolutions, of four GatherND each"
    assert sum(len(node.output) == 32 for node in nodes_of(graph, "Split")) == 33, "32-way Splits"
    assert nodes_of(graph, "ScatterND"), "Swin's masks, made in the graph"


def full_birefnet(graph: onnx.GraphProto) -> None:
    birefnet(graph)
    assert largest_reshape(graph) * 4 >= 822_000_000, "temporaries of 822 MB in f32"


def depthpro(graph: onnx.GraphProto) -> None:
    assert any(len(node.input) == 35 for node in nodes_of(graph, "Concat")), "a Concat of 35 patches"


TRAITS: dict[str, Callable[[onnx.GraphProto], None]] = {
    "birefnet_lite": full_birefnet,
    "birefnet_large": full_birefnet,
    "tiny_birefnet": birefnet,
    "depthpro_published": depthpro,
    "tiny_depthpro": depthpro,
}
