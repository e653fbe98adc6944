"""The examples of docs/assess.md. tests/manual runs its commands."""

from manual.pages import blocks, example_model, output_of
from weft_cli import ROOT


def test_the_javascript_example(tmp_path):
    output_of(ROOT / "tools/build-js", "package")
    example_model(tmp_path)
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/weft-onnx").symlink_to(ROOT)
    (tmp_path / "main.mjs").write_text(blocks("docs/assess.md", "js")[0])
    assert float(output_of("node", "main.mjs", cwd=tmp_path).removesuffix(" ms a run\n")) > 0


def test_the_cpp_example(tmp_path):
    output_of(ROOT / "tools/build", "native", "weft", "weft-fetch", "weft_api")
    output_of("cmake", "--install", ROOT / "build/native", "--prefix", tmp_path / "prefix")
    body = blocks("docs/assess.md", "cpp")[0]
    (tmp_path / "main.cpp").write_text(f"#include <weft/weft.h>\n#include <cstdio>\nint main() {{\n{body}}}\n")
    header = "cmake_minimum_required(VERSION 3.25)\nproject(mine CXX)\nadd_executable(my_program main.cpp)\n"
    (tmp_path / "CMakeLists.txt").write_text(header + blocks("docs/cpp-api.md", "cmake")[0])
    example_model(tmp_path)
    output_of("cmake", "-S.", "-Bbuild", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", cwd=tmp_path)
    output_of("cmake", "--build", "build", cwd=tmp_path)
    assert output_of(tmp_path / "build/my_program", cwd=tmp_path).startswith("The model will run")
