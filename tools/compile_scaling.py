"""Shows how the compiler's time and memory grow with a graph: `$WEFT_PYTHON tools/compile_scaling.py`.

It plans four shapes of graph with `weft assess --plan-only`, so no driver compiles a shader. With `--instructions`, it
counts those under Valgrind, which takes minutes but does not depend on the processor's caches or its other work.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SIZES = (2_000, 20_000)
# In a process of its own, since a child's peak memory starts from its parent's.
SAVE = "import onnx, sys; onnx.save(onnx.parser.parse_model(sys.stdin.read()), sys.argv[1])"


def graph(outputs: list[str], nodes: list[str]) -> str:
    return f"g(float[n, 40] v0, float[40, 40] w, float[40] gain) => ({', '.join(outputs)}) {{ {' '.join(nodes)} }}"


def chain(count: int) -> str:
    return graph([f"v{count}"], [f"v{i + 1} = {('Sin', 'Abs', 'Tanh')[i % 3]}(v{i})" for i in range(count)])


def layers(count: int) -> str:
    layer = "a{0} = MatMul(v{0}, w) b{0} = Gelu(a{0}) c{0} = Add(b{0}, v{0}) d{0} = LayerNormalization(c{0}, gain)"
    return graph([f"v{count // 5}"], [f"{layer.format(i)} v{i + 1} = Softmax(d{i})" for i in range(count // 5)])


def branches(count: int) -> list[str]:
    return [f"b{i} = LeakyRelu<alpha = {i + 2}.0>(v0)" for i in range(count)]


def one_concat(count: int) -> str:
    return graph(["y"], [*branches(count), f"y = Concat<axis = 1>({', '.join(f'b{i}' for i in range(count))})"])


def many_outputs(count: int) -> str:
    return graph([f"b{i}" for i in range(count)], branches(count))


def measure(shape: Callable[[int], str], count: int, model: Path) -> str:
    text = f'<ir_version: 10, opset_import: ["": 21]> {shape(count)}'
    subprocess.run([sys.executable, "-c", SAVE, model], input=text, text=True, check=True)
    command = [str(ROOT / "build/native/weft"), "assess", str(model), "--plan-only", "--batch", "8"]
    if "--instructions" in sys.argv:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={model}.counts"]
        report = subprocess.run([*valgrind, *command], capture_output=True, text=True, check=True).stderr
        return f"{re.findall(r'refs: +([0-9,]+)', report)[0]} instructions"
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{shape.__name__} of {count} nodes was not planned")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss // 1024} MiB"


if __name__ == "__main__":
    subprocess.run([ROOT / "tools/build", "native", "weft"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        for shape in (chain, layers, one_concat, many_outputs):
            cells = [f"{count} nodes: {measure(shape, count, Path(folder, 'model.onnx'))}" for count in SIZES]
            print(f"{shape.__name__:<13} {'    '.join(cells)}", flush=True)
