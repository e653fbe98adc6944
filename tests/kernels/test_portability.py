"""What the shader compilers of other browsers and drivers can bear."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from models.case import F32_TOLERANCE, write_data_sets
from onnx import parser
from weft_cli import ROOT

from tools.check_wgsl import MOST_TOKENS, faults_in_folder

MAIN = "@compute @workgroup_size(1) fn main() {{ {} }}"


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        (["alias A = array<f32, 2>;" + MAIN.format("let a = A(1.0, 2.0);")], "alias A"),
        (["alias B = A; alias A = array<f32, 2>;", "fn f() -> B { return B(); }"], "alias B"),
        (["alias A = array<V, 2>; alias V = vec2f; // A()\n" + MAIN.format("let a: A = array(V(), V());")], None),
        (
            ["fn f() {" + "g();" * 400 + "} fn g() {" + "h();" * (MOST_TOKENS // 400) + "}" + MAIN.format("f();")],
            "loop",
        ),
    ],
)
def test_the_lint_finds_what_safari_miscompiles_and_what_is_too_large(tmp_path, parts, fault):
    for number, part in enumerate(parts):
        (tmp_path / f"{number}.wgsl").write_text(part)
    assert [fault in found for found in faults_in_folder(tmp_path)] == ([True] if fault else [])


def swiftshader():
    """The one that comes with Chromium."""
    roots = (Path(os.environ["WEFT_ENV"], "browser/root"), Path("/"))
    return next(path for root in roots for path in root.glob("usr/lib*/chromium*/vk_swiftshader_icd.json"))


def test_swiftshader_compiles_many_branches_in_a_loop(tmp_path):
    """A lone query reads 32 values a turn, and here each lies in one of two tensors. That makes 2^32 paths."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        step (float[1, 2, 1, 16] q, float[1, 2, 16, 1024] k, float[1, 2, 1023, 16] past, float16[1, 2, 1, 16] fresh)
            => (float[1, 2, 1, 16] y) {
            scores = MatMul(q, k)
            shares = Softmax(scores)
            wide = Cast<to = 1>(fresh)
            v = Concat<axis = 2>(past, wide)
            y = MatMul(shares, v)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    random = np.random.default_rng(0)
    feeds = {x.name: random.random([d.dim_value for d in x.type.tensor_type.shape.dim], "f") for x in model.graph.input}
    feeds["fresh"] = feeds["fresh"].astype(np.float16)
    write_data_sets(tmp_path, tmp_path / "model.onnx", [feeds], F32_TOLERANCE)

    capped = ["bash", "-c", 'ulimit -d 2500000 && exec "$@"', "bash", ROOT / "build/native/weft", "check", tmp_path]
    environment = os.environ | {"VK_DRIVER_FILES": str(swiftshader()), "WEFT_SHADERS": str(tmp_path / "shaders")}
    done = subprocess.run(capped, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "SwiftShader" in done.stderr
    assert any("EXTENDS_CACHES" in text and "else" in text for text in map(Path.read_text, tmp_path.glob("shaders/*")))
