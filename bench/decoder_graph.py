"""Tells how to drive an exported decoder, and computes its logits in f32 with ONNX Runtime on the CPU."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Json = dict[str, Any]
# The inputs of GroupQueryAttention that hold the weights of the norms of Q and K.
NORM_INPUTS = (14, 15)


def describe(model: Path, head_size: int) -> Json:
    """The inputs that take the last step's outputs, with their shapes at the start, and the axes of the positions."""

    def size(dim: onnx.TensorShapeProto.Dimension) -> int:
        return dim.dim_value or (1 if "batch" in dim.dim_param else head_size if "dim" in dim.dim_param else 0)

    inputs = {value.name: value.type.tensor_type for value in onnx.load(model, load_external_data=False).graph.input}
    state = [
        {
            "input": name,
            "output": f"present.{name.split('.', 1)[1]}",
            "type": helper.tensor_dtype_to_np_dtype(kind.elem_type).name,
            "dims": list(map(size, kind.shape.dim)),
        }
        for name, kind in inputs.items()
        if name.startswith("past")
    ]
    positions = inputs.get("position_ids")
    return {"state": state, "positions": positions and [dim.dim_value or 1 for dim in positions.shape.dim[:-1]]}


def norms_before(attention: onnx.NodeProto, graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Takes the norms of Q and K out of the node, since the CPU's kernel has none."""
    epsilon = next(attribute.f for attribute in attention.attribute if attribute.name == "qk_norm_epsilon")
    for operand, place in enumerate(NORM_INPUTS):
        weight, x = attention.input[place], f"{attention.name}/{operand}"
        [head_size] = next(tensor.dims for tensor in graph.initializer if tensor.name == weight)
        yield helper.make_node("Constant", [], [f"{x}/by_head"], value_ints=[0, 0, -1, head_size])
        yield helper.make_node("Constant", [], [f"{x}/by_token"], value_ints=[0, 0, -1])
        yield helper.make_node("Reshape", [attention.input[operand], f"{x}/by_head"], [f"{x}/heads"])
        yield helper.make_node("SimplifiedLayerNormalization", [f"{x}/heads", weight], [f"{x}/normed"], epsilon=epsilon)
        yield helper.make_node("Reshape", [f"{x}/normed", f"{x}/by_token"], [x])
        attention.input[operand] = x
    del attention.input[NORM_INPUTS[0] :]


def widen(source: Path, target: Path) -> None:
    """Writes a copy that computes everything in f32. It lies beside the source, whose quantised weights it shares."""

    def widen_tensor(tensor: TensorProto) -> None:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor, str(source.parent))
            tensor.CopyFrom(numpy_helper.from_array(values.astype("f"), tensor.name))

    model = onnx.load(source, load_external_data=False)
    graph = model.graph
    del graph.value_info[:]
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        for attribute in node.attribute:
            widen_tensor(attribute.t)
            if (attribute.name, attribute.i) in (("to", TensorProto.FLOAT16), ("accuracy_level", 4)):
                attribute.i = TensorProto.FLOAT if attribute.name == "to" else 1
        if node.op_type == "GroupQueryAttention" and any(node.input[NORM_INPUTS[0] :]):
            nodes += norms_before(node, graph)
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    onnx.save(model, target)


def last_logits(model: Path, described: Json, prompts: list[list[int]]) -> list[np.typing.NDArray[np.float32]]:
    import onnxruntime

    widen(model, wide := model.with_name("reference.onnx"))
    session = onnxruntime.InferenceSession(wide, providers=["CPUExecutionProvider"])
    wide.unlink()

    def run(tokens: list[int]) -> np.typing.NDArray[np.float32]:
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
        feeds |= {state["input"]: np.zeros(state["dims"], "f") for state in described["state"]}
        if described["positions"]:
            feeds["position_ids"] = np.tile(np.arange(len(tokens)), [*described["positions"], 1])
        return np.asarray(session.run(["logits"], feeds)[0][0, -1])

    # The kernel for experts keeps only one core busy.
    with ThreadPoolExecutor() as pool:
        return list(pool.map(run, prompts))
