"""Other people's programs on the wheel. They are large and slow, so select them with `-m slow`."""

import os
import sys
from pathlib import Path

import pytest
from manual.pages import example_model, output_of

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
# These keep Ray to the loopback address.
LOCAL_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@pytest.fixture(scope="module")
def python():
    folder = Path(os.environ["WEFT_ENV"], "python-dependents")
    program = folder / "bin/python"
    if not program.exists():
        output_of(sys.executable, "-m", "venv", "--system-site-packages", folder)
        output_of(program, "-m", "pip", "install", "--requirement", HERE / "requirements.txt")
        # RapidOCR asks for the build of OpenCV that needs a display's libraries.
        output_of(program, "-m", "pip", "install", "--force-reinstall", "--no-deps", "opencv-python-headless==5.1.0.95")
    return program


@pytest.mark.parametrize("name", ["embeddings", "ocr", "speech", "cluster"])
def test_a_program_gives_the_cpus_results(python, site, tmp_path, name):
    output_of(python, HERE / f"dependents/{name}.py", cwd=tmp_path, env=os.environ | LOCAL_RAY | {"PYTHONPATH": site})


def test_a_cpp_program_on_stock_ort(site, tmp_path):
    ort = Path(os.environ["WEFT_ENV"], "ort-headers")
    flags = [f"-I{ort}/include/onnxruntime/core/session", f"-L{ort}/lib", f"-Wl,-rpath,{ort}/lib", "-lonnxruntime"]
    output_of("c++", "-std=c++17", HERE / "dependents/stock_ort.cpp", "-o", tmp_path / "main", *flags)
    plugin = site / "weft/lib/libweft_ort_plugin.so"
    assert output_of(tmp_path / "main", plugin, example_model(tmp_path)) == "1 4 9\n"
