import hashlib
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pytest
from onnx import helper, numpy_helper
from weft_cli import Weft

from .files import WEIGHT, linear_model, save_model, transpose_model, value


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = server.root / unquote(self.path.partition("?")[0]).lstrip("/")
        server.on_request(self)
        if path.name == "moved.onnx":
            return self.reply(302, {"Location": "/m.onnx"}, b"Look elsewhere.")
        if refusal := server.refusals and server.refusals.pop(0):
            return self.reply(*(refusal if isinstance(refusal, tuple) else (refusal, {})), b"Try later.")
        if server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            return self.reply(401, {}, b"Gated.")
        if server.commit and "/resolve/main/" in self.path:
            target = self.path.replace("/main/", f"/{server.commit}/")
            return self.reply(302, {"X-Repo-Commit": server.commit, "Location": target}, b"")
        if not path.is_file():
            return self.reply(404, {}, b"No such file.")
        data = path.read_bytes()
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        headers = {"ETag": tag} if server.has_tags else {}
        if path.suffix == ".html":
            headers["Content-Type"] = "text/html; charset=utf-8"
        resumes = "Range" in self.headers and (server.ignores_if_range or self.headers["If-Range"] == tag)
        start = int(self.headers["Range"].removeprefix("bytes=").partition("-")[0]) if resumes else 0
        end = min(start + server.longest_range, len(data)) if resumes else len(data)
        if resumes:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        server.starts.append(start)
        self.reply(206 if resumes else 200, headers, data[start:end])

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, text in (headers | ({"Content-Length": len(body)} if self.server.has_lengths else {})).items():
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
        server.refusals, server.has_tags, server.has_lengths = [], True, True
        server.token = server.commit = None
        server.on_request = lambda _: None
        server.handle_error = lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("WEFT_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("WEFT_SKIP_PAUSES", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def cached(tmp_path):
    return [path.read_bytes() for path in tmp_path.glob("cache/*/*.onnx")]


def pauses(done):
    """Those of a second or more."""
    return [int(seconds) for seconds in re.findall(r"trying again in (\d+) s", done.stderr)]


def revision(folder, scale):
    """Adds up two weights, each in a file of its own. The model's own file is the same for any scale."""
    nodes = [helper.make_node("Sum", ["x", "first", "second"], ["y"])]
    weights = [numpy_helper.from_array(np.full(512, scale, np.float32), name) for name in ("first", "second")]
    shutil.rmtree(folder, ignore_errors=True)
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False}
    return save_model(folder / "m.onnx", nodes, [value("x", [512])], [value("y", None)], weights, **options)


def scale_of(weft, model):
    return weft.run(model, {"x": np.zeros(512, np.float32)})["y"][0] / 2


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
    server.break_after, server.refusals = 1500, [None, None, *[502] * 20]
    broken = weft.call("inspect", f"{server.url}/m.onnx")
    assert broken.returncode == 2 and "resume" in broken.stderr
    assert cached(tmp_path) == []

    server.refusals = []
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
    server.break_after, server.refusals = 10, [None, 404]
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


@pytest.fixture
def native():
    """For weft-fetch, which every host shares."""
    return Weft("native")


def test_an_outage_of_30_s_is_outlasted(native, server):
    linear_model(server.root / "m.onnx")
    server.refusals = [503] * 12
    done = native.call("inspect", f"{server.url}/m.onnx")
    assert done.returncode == 0 and sum(pauses(done)) > 30
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = native.call("inspect", f"http://127.0.0.1:{closed.getsockname()[1]}/m.onnx")
    assert done.returncode == 2 and 30 < sum(pauses(done)) < 50


def test_the_pauses_that_a_server_asks_for_are_kept(native, server):
    linear_model(server.root / "m.onnx")
    server.refusals = [
        (503, {"RateLimit": '"resolvers";r=9;t=200'}),
        (429, {"Retry-After": 7}),
        (429, {"RateLimit": '"api";r=9;t=290, "resolvers";r=0;t=120'}),
    ]
    done = native.call("inspect", f"{server.url}/m.onnx")
    assert done.returncode == 0 and pauses(done) == [7, 120]
    server.refusals = [(429, {"Retry-After": 3600})]
    done = native.call("inspect", f"{server.url}/other.onnx")
    assert done.returncode == 2 and pauses(done) == [] and "pause of 3600 s" in done.stderr


def test_a_gated_model_names_its_licence_and_the_token(native, server, monkeypatch):
    linear_model(server.root / "owner/name/resolve/main/m.onnx")
    server.token = "secret"
    done = native.call("inspect", "hf:owner/name/m.onnx")
    assert done.returncode == 2 and pauses(done) == []
    assert f"licence at {server.url}/owner/name," in done.stderr and "HF_TOKEN" in done.stderr
    monkeypatch.setenv("HF_TOKEN", "secret")
    native.output_of("inspect", "hf:owner/name/m.onnx")


def test_a_hub_location_may_name_a_revision(native, server):
    for scale, name in enumerate(["main", "v1.0", "refs/pr/7"]):
        revision(server.root / "owner/name/resolve" / name / "onnx", scale)
    for scale, name in [(0, ""), (1, "@v1.0"), (2, "@refs/pr/7"), (2, "@refs%2Fpr%2F7")]:
        assert scale_of(native, f"hf:owner/name{name}/onnx/m.onnx") == scale


def test_a_reply_that_just_closes_is_never_taken_for_whole(native, server, tmp_path):
    linear_model(server.root / "m.onnx")
    server.has_lengths, server.has_tags, server.break_after = False, False, 1500
    done = native.call("inspect", f"{server.url}/m.onnx")
    assert done.returncode == 2 and "only part" in done.stderr and cached(tmp_path) == []

    revision(server.root, 1)
    assert native.call("run", f"{server.url}/m.onnx").returncode == 2
    server.break_after = None
    assert scale_of(native, f"{server.url}/m.onnx") == 1


def test_a_range_that_names_no_version_continues_nothing(native, server, tmp_path):
    linear_model(server.root / "m.onnx")
    server.break_after, server.refusals = 10, [None, 404]
    assert native.call("inspect", f"{server.url}/m.onnx").returncode == 2
    changed = transpose_model(server.root / "m.onnx")
    server.break_after, server.ignores_if_range, server.has_tags = None, True, False
    native.output_of("inspect", f"{server.url}/m.onnx")
    assert cached(tmp_path) == [changed.read_bytes()]


@pytest.mark.parametrize("has_tags", [False, True])
def test_files_that_change_between_downloads_are_fetched_again(weft, server, has_tags):
    revision(server.root, 1)
    server.has_tags = has_tags

    def update(request):
        if request.path == "/second":
            server.on_request = lambda _: None
            revision(server.root, 3)

    server.on_request = update
    assert scale_of(weft, f"{server.url}/m.onnx") == 3
    server.starts.clear()
    assert scale_of(weft, f"{server.url}/m.onnx") == 3 and server.starts == []


def test_the_cache_keeps_a_hub_model_at_its_commit(native, server, tmp_path):
    for scale in (1, 3):
        revision(server.root / f"owner/name/resolve/abc{scale}", scale)
    server.commit = "abc1"
    server.on_request = lambda request: request.path.endswith("second") and server.refusals.append(404)
    assert native.call("run", "hf:owner/name/m.onnx").returncode == 2
    server.commit, server.on_request = "abc3", lambda _: None
    assert scale_of(native, "hf:owner/name/m.onnx") == 1

    (model,) = tmp_path.glob("cache/*/m.onnx")
    model.unlink()
    assert scale_of(native, "hf:owner/name/m.onnx") == 3
