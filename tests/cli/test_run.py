import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from weft_cli import assert_fails, input_options

from .files import WEIGHT, linear_model, save_array, save_model, text_model, transpose_model, value

BLOCK = np.arange(24).reshape(2, 3, 4)


def test_writes_outputs_and_names_the_device(weft, tmp_path):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    given = f"x={save_array(tmp_path / 'x.npy', x)}"
    done = weft.call("run", "--input", given, linear_model(tmp_path / "m.onnx"), "--output-dir", tmp_path / "a/b")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("y: float32[3, 512]")
    assert "Device: " in done.stderr and "Generated" not in done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "a/b/y.npy"), x @ WEIGHT, rtol=1e-5)


def test_generates_a_missing_input_and_says_so(weft, tmp_path):
    done = weft.call("run", linear_model(tmp_path / "m.onnx"), "--dim", "batch=5")
    assert done.returncode == 0, done.stderr
    assert 'Generated the input "x": float32[5, 4]' in done.stderr
    assert "y: float32[5, 512]" in done.stdout


def test_generated_inputs_take_their_sizes_from_given_ones(weft, tmp_path):
    nodes = [helper.make_node("Add", ["a", "b"], ["sum"])]
    a, b, total = (value(name, ["n"], TensorProto.INT64) for name in ("a", "b", "sum"))
    outputs = weft.run(save_model(tmp_path / "m.onnx", nodes, [a, b], [total]), {"b": np.array([10, 20, 30])})
    assert outputs["sum"].tolist() == [11, 21, 31]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float32"])
def test_element_types_survive_the_round_trip(weft, tmp_path, dtype):
    x = (BLOCK % 5).astype(dtype)
    y = weft.run(transpose_model(tmp_path / "m.onnx", helper.np_dtype_to_tensor_dtype(x.dtype)), {"x": x})["y"]
    np.testing.assert_array_equal(y, x.T, strict=True)


def test_float32_files_stand_for_bfloat16(weft, tmp_path):
    x = BLOCK.astype(np.float32)
    y = weft.run(transpose_model(tmp_path / "m.onnx", TensorProto.BFLOAT16), {"x": x})["y"]
    np.testing.assert_array_equal(y, x.T, strict=True)


@pytest.mark.parametrize(("dtype", "order", "version"), [(">f4", "C", 1), ("<f4", "F", 2), (">f4", "F", 3)])
def test_reads_every_npy_layout(weft, tmp_path, dtype, order, version):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, BLOCK.astype(dtype, order=order), version=(version, 0))
    model = transpose_model(tmp_path / "m.onnx")
    weft.output_of("run", model, "--input", f"x={tmp_path / 'x.npy'}", "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), BLOCK.T)


def test_each_output_gets_a_file_inside_the_folder(weft, tmp_path):
    names = ["../up", "/head/out", "%2Fhead%2Fout", 'two\nlines"', "größe:0", "é" * 150 + "1", "é" * 150 + "2"]
    weft.output_of("run", transpose_model(tmp_path / "m.onnx", outputs=names), "--output-dir", tmp_path / "out")
    written = list(tmp_path.rglob("*.npy"))
    assert len(written) == len(names)
    assert {path.parent for path in written} == {tmp_path / "out"}
    assert (tmp_path / "out/größe:0.npy").exists()


def test_two_spellings_of_one_file_do_not_overwrite_each_other(weft, tmp_path):
    """The link stands for a file system that ignores case."""
    (tmp_path / "Y.npy").symlink_to("y.npy")
    weft.output_of("run", transpose_model(tmp_path / "m.onnx", outputs=["y", "Y"]), "--output-dir", tmp_path)
    assert (tmp_path / "Y-2.npy").exists()


def test_names_stay_text_in_shaders_and_json(weft, tmp_path):
    name = '*/ "größe"\n\u2028}\\ {0} \x1b[2J'
    node = helper.make_node("Softmax", [f"{name}x"], [f"{name}y"], name=name)
    model = save_model(tmp_path / "m.onnx", [node], [value(f"{name}x", [name, 3])], [value(f"{name}y", [name, 3])])
    options = ["--input", f"{name}x={save_array(tmp_path / 'x.npy', np.zeros((2, 3), np.float32))}"]
    report = json.loads(weft.output_of("bench", model, *options, "--profile", "--json", "--seconds", "0"))
    assert [kernel["nodes"] for kernel in report["kernels"]] == [[name]]
    for command in (["run"], ["inspect"], ["inspect", "--stage", "ir"], ["inspect", "--stage", "plan"]):
        assert "\x1b" not in weft.output_of(*command, model, *options), command


def test_an_old_and_untidy_file_loads_as_it_is(weft, tmp_path):
    """IR version 3, nodes out of order, initializers among the inputs, typed fields and a sparse initializer."""
    nodes = [helper.make_node("Add", ["product", "bias"], ["y"]), helper.make_node("Mul", ["x", "scale"], ["product"])]
    scale = helper.make_tensor("scale", TensorProto.FLOAT, [2000], range(2000))
    bias = helper.make_sparse_tensor(
        helper.make_tensor("bias", TensorProto.FLOAT, [1], [0.5]),
        helper.make_tensor("", TensorProto.INT64, [1], [7]),
        [2000],
    )
    inputs, outputs = [value("scale", [2000]), value("x", [1])], [value("y", [2000])]
    graph = helper.make_graph(nodes, "old", inputs, outputs, [scale], sparse_initializer=[bias])
    onnx.save(helper.make_model(graph, ir_version=3, opset_imports=[helper.make_opsetid("", 7)]), tmp_path / "m.onnx")
    y = weft.run(tmp_path / "m.onnx", {"x": np.array([2], np.float32)})["y"]
    np.testing.assert_array_equal(y, 2 * np.arange(2000) + (np.arange(2000) == 7) / 2)


def test_an_index_out_of_range_names_its_node(weft, tmp_path):
    """The second lookup is by a product, which only the GPU computes."""
    text = """g(float[4] x, int64[1] at, float[1, 1] root) => (fed, computed) {
        [first] fed = Gather(x, at)
        square = MatMul(root, root)  index = Cast<to = 7>(square)  [second] computed = Gather(x, index) }"""
    model = text_model(tmp_path / "m.onnx", text)
    for at, root, phrases in ((2**32 + 2, 1, ['"first"', "4294967298"]), (-4, 3, ['"second"', "index 9 "])):
        feeds = {"x": np.zeros(4, np.float32), "at": np.array([at]), "root": np.full((1, 1), root, np.float32)}
        assert_fails(weft.call("run", model, *input_options(feeds, tmp_path)), 2, "-4 to 3", *phrases)


def test_generated_indices_may_be_out_of_range(weft, tmp_path):
    model = text_model(tmp_path / "m.onnx", "g(float[1, 4] table, int64[3] ids) => (y) { y = Gather(table, ids) }")
    assert "float32[3, 4]" in weft.output_of("run", model)
    assert "steady run" in weft.output_of("bench", model, "--seconds", "0")


def test_external_data_may_be_a_symbolic_link(weft, tmp_path):
    model = linear_model(tmp_path / "snapshot/m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "snapshot/weights").rename(tmp_path / "blob")
    (tmp_path / "snapshot/weights").symlink_to("../blob")
    np.testing.assert_allclose(weft.run(model, {"x": np.eye(4, dtype=np.float32)})["y"], WEIGHT)
