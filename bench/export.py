"""Writes one workload's model, inputs and f32 reference output: python -m bench.export NAME WORK_DIR"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from .architectures import FAMILIES, Architecture, randomise
from .oracle import ort_session
from .traits import TRAITS
from .workload import OUTPUT, Workload


class Positional(torch.nn.Module):
    """Gives a model positional inputs and one output."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.model, self.call = architecture.model, architecture.call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.model, *inputs)


def write_model_and_inputs(workload: Workload) -> None:
    if workload.family not in FAMILIES:
        sys.exit(f"unknown family '{workload.family}'; choose from {', '.join(FAMILIES)}")
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with device:
        architecture = FAMILIES[workload.family](workload.batch)
    real = torch.float16 if workload.precision == "f16" else torch.float32
    model = Positional(architecture).eval().to(device)
    randomise(model)
    architecture.after_randomising()
    inputs = {f"in{i}": x.to(real) if x.is_floating_point() else x for i, x in enumerate(architecture.inputs)}
    axes = {name: {axis: "length" if axis else "batch" for axis in architecture.free_axes} for name in inputs}
    with torch.no_grad():
        torch.onnx.export(
            model.to(real),
            tuple(inputs.values()),
            str(workload.model),
            input_names=list(inputs),
            output_names=[OUTPUT],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    workload.free_axes_file.write_text(json.dumps(architecture.free_axes or None))
    for name, tensor in inputs.items():
        np.save(workload.folder / f"{name}.npy", tensor.cpu().numpy())


def widen(graph: onnx.GraphProto) -> None:
    """Makes a graph compute in f32. Weights stay f16 behind a Cast, so the file stays under protobuf's 2 GB."""
    del graph.value_info[:]
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
            elif attribute.t.data_type == TensorProto.FLOAT16:
                attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t).astype(np.float32)))
            elif attribute.HasField("g"):
                widen(attribute.g)
    for weight in graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            name, weight.name = weight.name, f"{weight.name}.f16"
            graph.node.insert(0, helper.make_node("Cast", [weight.name], [name], to=TensorProto.FLOAT))


def write_reference(workload: Workload) -> None:
    model = onnx.load(workload.model, load_external_data=False)
    if workload.family in TRAITS:
        TRAITS[workload.family](model.graph)
    widen(model.graph)
    widened = workload.folder / "widened.onnx"
    onnx.save(model, widened)
    del model
    session = ort_session(widened)
    inputs = {path.stem: np.load(path) for path in workload.inputs}
    feeds = {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in inputs.items()}
    (reference,) = session.run([OUTPUT], feeds)
    widened.unlink()
    if not reference.std() > 0:
        sys.exit("the reference output is constant or not finite, so it could check nothing")
    np.save(workload.reference, reference)


if __name__ == "__main__":
    chosen = Workload.parse(sys.argv[1], Path(sys.argv[2]))
    write_model_and_inputs(chosen)
    torch.cuda.empty_cache()
    write_reference(chosen)
