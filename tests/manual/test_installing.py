"""Each way to get Weft runs a model outside the checkout. The git clones hold the latest commit, not later edits."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from weft_cli import ROOT

from .pages import blocks, example_model, output_of, run_cpp_example

SQUARES = "1 4 9 "
NOBODY = 65534


def test_find_package(tmp_path):
    output_of(ROOT / "tools/build", "native")
    output_of("cmake", "--install", ROOT / "build/native", "--prefix", tmp_path / "prefix")
    lines = blocks("docs/cpp-api.md", "cmake")[0]
    assert run_cpp_example(tmp_path, lines, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}") == SQUARES
    assert "input_ids" in output_of(
        tmp_path / "prefix/bin/weft", "inspect", "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
    )


@pytest.mark.slow
def test_fetch_content(tmp_path):
    lines = blocks("docs/cpp-api.md", "cmake")[1].replace("file:///path/to/weft", ROOT.as_uri())
    lines = lines.replace("GIT_TAG main", f"GIT_TAG {output_of('git', '-C', ROOT, 'rev-parse', 'HEAD').strip()}")
    assert run_cpp_example(tmp_path, lines, "-DCMAKE_BUILD_TYPE=None") == SQUARES


@pytest.mark.slow
def test_the_readme_commands_in_an_empty_home():
    """The second command runs the suites named in WEFT_README_SUITES, or else all of them."""
    with tempfile.TemporaryDirectory() as folder:
        home, clone = Path(folder, "home"), Path(folder, "my clone")
        home.mkdir()
        output_of("git", "clone", "--no-hardlinks", ROOT, clone)
        ours = ("WEFT_", "VK_", "XDG_", "LD_LIBRARY_PATH", "EM_", "PYTEST_", "HF_HOME")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        folders = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(Path.home())]
        options = {"cwd": clone, "env": environment | {"HOME": str(home), "PATH": os.pathsep.join(folders)}}
        if os.geteuid() == 0:
            subprocess.run([shutil.which("chown"), "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        demo, test = (line.partition("#")[0] for line in blocks("README.md", "sh")[0].splitlines())
        assert "Closest: Water ferns" in output_of("bash", "-c", demo, **options)
        suites = os.environ.get("WEFT_README_SUITES", "")
        assert "All tests passed." in output_of("bash", "-c", f"{test} {suites}", **options)


@pytest.mark.slow
def test_pip_installs_from_a_git_url(tmp_path):
    output_of(sys.executable, "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    output_of(python, "-m", "pip", "install", f"git+{ROOT.as_uri()}")
    example_model(tmp_path)
    program = blocks("README.md", "python")[0] + "print(y.tolist())"
    assert output_of(python, "-c", program, cwd=tmp_path) == "[[1.0, 4.0, 9.0]]\n"
