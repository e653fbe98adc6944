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
