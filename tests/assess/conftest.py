import pytest
from weft_cli import Weft

from .support import range_server


@pytest.fixture
def native():
    """For logic that is the core's, and so the same on every host."""
    return Weft("native")


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    with range_server(tmp_path / "served") as server:
        monkeypatch.setenv("WEFT_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("WEFT_SKIP_PAUSES", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server
