"""The manual's examples, read from its pages."""

import re
import subprocess

from cli.files import text_model
from weft_cli import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def example_model(folder):
    """The model that the examples call model.onnx."""
    return text_model(folder / "model.onnx", "g(float[batch, 3] x) => (float[batch, 3] y) { y = Mul(x, x) }")


def run_cpp_example(folder, cmake_lines, *options):
    """Builds the first example of the C++ page as a project of its own, and gives what it prints."""
    include, body = blocks("docs/cpp-api.md", "cpp")[0].split("\n", 1)
    show = 'for (float element : y) std::printf("%g ", element);'
    (folder / "main.cpp").write_text(f"{include}\n#include <cstdio>\nint main() {{\n{body}{show}\n}}\n")
    header = "cmake_minimum_required(VERSION 3.25)\nproject(mine CXX)\nadd_executable(my_program main.cpp)\n"
    (folder / "CMakeLists.txt").write_text(header + cmake_lines)
    example_model(folder)
    output_of("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    output_of("cmake", "--build", folder / "build")
    return output_of(folder / "build/my_program", cwd=folder)
