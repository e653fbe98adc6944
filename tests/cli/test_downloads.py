import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pytest
from weft_cli import Weft

from .files import WEIGHT, linear_model, transpose_model


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = server.root / unquote(self.path.partition("?")[0]).lstrip("/")
        if path.name == "moved.onnx":
            return self.reply(302, {"Location": "/m.onnx"}, b"Look elsewhere.")
        if server.refusals:
            return self.reply(server.refusals.pop(), {}, b"Try later.")
        if not path.is_file():
            return self.reply(404, {}, b"No such file.")
        data = path.read_bytes()
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
        if path.suffix == ".html":
            headers["Content-Type"] = "text/html; charset=utf-8"
        resumes = "Range" in self.headers and (server.ignores_if_range or self.headers["If-Range"] == headers["ETag"])
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-")) if resumes else 0
        end = min(start + server.longest_range, len(data)) if resumes else len(data)
        if resumes:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        server.starts.append(start)
        self.reply(206 if resumes else 200, headers, data[start:end])

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, text in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body[: self.server.break_after])
        if self.server.stalls:
            self.server.stalls = self.server.break_after = None
            self.rfile.read()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `root`. It records where each reply starts, and hangs up after `break_after` bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.starts, server.break_after = tmp_path / "served", [], None
        server.ignores_if_range, server.longest_range, server.stalls = False, 1 << 30, False
        server.refusals = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("WEFT_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def cached(tmp_path):
    return [path.read_bytes() for path in tmp_path.glob("cache/*/*.onnx")]


def test_downloads_once_with_progress(weft, server):
    linear_model(server.root / "m.onnx")
    first, second = (weft.call("inspect", f"{server.url}/moved.onnx?download=true") for _ in range(2))
    assert "x: float32[batch, 4]" in first.stdout and first.stdout == second.stdout
    assert "Downloading" in first.stderr and "Downloading" not in second.stderr
    assert server.starts == [0]


def test_fetches_from_the_hub_with_external_data(weft, server):
    linear_model(server.root / "owner/name/resolve/main/onnx/m.onnx", save_as_external_data=True, location="my data")
    np.testing.assert_allclose(weft.run("hf:owner/name/onnx/m.onnx", {"x": np.eye(4, dtype=np.float32)})["y"], WEIGHT)


def test_resumes_after_breaks_even_in_a_later_command(weft, server, tmp_path):
    model = linear_model(server.root / "m.onnx")
    server.break_after = 1500
    broken = weft.call("inspect", f"{server.url}/m.onnx")
    assert broken.returncode == 2 and "resume" in broken.stderr
    assert cached(tmp_path) == []

    weft.output_of("inspect", f"{server.url}/m.onnx")
    assert server.starts == [0, 1500, 3000, 4500, 6000, 7500]
    assert cached(tmp_path) == [model.read_bytes()]


def test_a_reply_with_part_of_the_rest_does_not_end_the_download(weft, server, tmp_path):
    model = linear_model(server.root / "m.onnx")
    server.break_after, server.longest_range = 3000, 2000
    weft.output_of("inspect", f"{server.url}/m.onnx")
    assert server.starts == [0, 3000, 5000, 7000]
    assert cached(tmp_path) == [model.read_bytes()]


@pytest.mark.slow
def test_resumes_after_a_stall(server, tmp_path):
    model = linear_model(server.root / "m.onnx")
    server.break_after, server.stalls = 1500, True
    Weft("native").output_of("inspect", f"{server.url}/m.onnx")
    assert server.starts == [0, 1500]
    assert cached(tmp_path) == [model.read_bytes()]


@pytest.mark.parametrize("ignores_if_range", [False, True])
def test_starts_again_if_the_file_has_changed(weft, server, tmp_path, ignores_if_range):
    linear_model(server.root / "m.onnx")
    server.ignores_if_range = ignores_if_range
    server.break_after = 10
    assert weft.call("inspect", f"{server.url}/m.onnx").returncode == 2
    changed = transpose_model(server.root / "m.onnx")
    server.break_after = None
    weft.output_of("inspect", f"{server.url}/m.onnx")
    assert cached(tmp_path) == [changed.read_bytes()]


def test_a_busy_server_is_asked_again(weft, server, tmp_path):
    model = linear_model(server.root / "m.onnx")
    server.refusals = [429, 503]
    weft.output_of("inspect", f"{server.url}/m.onnx")
    assert cached(tmp_path) == [model.read_bytes()]


def test_a_missing_file_is_reported_and_not_cached(weft, server, tmp_path):
    done = weft.call("inspect", f"{server.url}/m.onnx")
    assert done.returncode == 2 and "HTTP 404" in done.stderr
    assert cached(tmp_path) == []


def test_a_web_page_is_reported_and_not_cached(weft, server, tmp_path):
    server.root.mkdir()
    (server.root / "sign-in.html").write_text("Please sign in.")
    done = weft.call("inspect", f"{server.url}/sign-in.html")
    assert done.returncode == 2 and "HTML page" in done.stderr
    assert list(tmp_path.glob("cache/*/*")) == []


def test_missing_external_data_is_named_once(weft, server):
    linear_model(server.root / "m.onnx", save_as_external_data=True, location="weights.bin")
    (server.root / "weights.bin").unlink()
    done = weft.call("run", f"{server.url}/m.onnx")
    assert done.returncode == 2 and "HTTP 404" in done.stderr
    assert done.stderr.count("weights.bin") == 1


def test_a_hub_location_must_name_a_file(weft, server):
    done = weft.call("inspect", "hf:owner/name")
    assert done.returncode == 2 and "name a file" in done.stderr
