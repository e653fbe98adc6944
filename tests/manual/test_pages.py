import re
import shlex

import numpy as np
import pytest
from weft_cli import ROOT

from bench.document import manual

from .pages import PAGES, blocks, example_model, output_of

COMMANDS = {
    line.partition("  #")[0].strip()
    for page in ("README.md", "docs/cli.md", "docs/assess.md", "docs/from-onnx-runtime.md")
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if line.startswith("./weft ")
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_command_in_the_manual_succeeds(tmp_path, command):
    example_model(tmp_path)
    np.save(tmp_path / "x.npy", np.ones((2, 3), np.float32))
    assert output_of(ROOT / "weft", *shlex.split(command)[1:], cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_figures_are_those_of_the_results_file():
    stale = [path.name for path, text in manual().items() if path.read_text() != text]
    assert stale == [], "run python -m bench.document"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
