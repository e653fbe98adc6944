import importlib
import sys

import pytest
from manual.pages import output_of
from weft_cli import ROOT


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """A folder outside the checkout in which the wheel is installed."""
    folder = tmp_path_factory.mktemp("site")
    output_of(ROOT / "tools/build-wheel")
    (wheel,) = ROOT.glob("build/dist/*.whl")
    output_of(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, wheel)
    return folder


@pytest.fixture(scope="package")
def package(site):
    sys.path.insert(0, str(site))
    return importlib.import_module("weft")
