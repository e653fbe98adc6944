"""Models without weights, and a server that counts what it is asked for."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
from cli.files import save_model, value
from onnx import TensorProto, helper, numpy_helper

FIGURES = ("dispatches", "pipelines", "weight_bytes", "activation_bytes", "peak_bytes")


def assess(weft, *arguments, code=0):
    done = weft.call("assess", *arguments, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def bench(weft, *arguments):
    return json.loads(weft.output_of("bench", *arguments, "--json", "--seconds", "0"))


def figures(report):
    return {key: report[key] for key in FIGURES}


def answers(report):
    """Without what depends on where the model was read from."""
    return {key: item for key, item in report.items() if key not in ("model", "fetched")}


def random_weight(name, *shape):
    seed = sum(name.encode())
    return numpy_helper.from_array(np.random.default_rng(seed).standard_normal(shape, np.float32) / 16, name)


def absent_weight(name, shape, offset=0, dtype=TensorProto.FLOAT):
    weight = TensorProto(name=name, data_type=dtype, dims=shape, data_location=TensorProto.EXTERNAL)
    for key, text in (("location", "absent.bin"), ("offset", str(offset))):
        weight.external_data.add(key=key, value=text)
    return weight


def chain(path, weights, dtype=TensorProto.FLOAT, **options):
    """Multiplies x, of shape [batch, n], by each weight in turn."""
    nodes = []
    for i, weight in enumerate(weights):
        nodes.append(helper.make_node("MatMul", [f"t{i - 1}" if i else "x", weight.name], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [f"t{i}"]))
    inputs = [value("x", ["batch", weights[0].dims[0]], dtype)]
    return save_model(path, nodes, inputs, [value(nodes[-1].output[0], None, dtype)], weights, **options)


def hollow_chain(path, layers, width, dtype=TensorProto.FLOAT):
    size = width * width * helper.tensor_dtype_to_np_dtype(dtype).itemsize
    return chain(path, [absent_weight(f"w{i}", [width, width], i * size, dtype) for i in range(layers)], dtype)


def decoder(path, layers=2, heads=2, head=32):
    """Attention over a cache that grows by Concat, named as exporters name it."""
    width = heads * head
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["x0"])]
    weights = [random_weight("table", 64, width), numpy_helper.from_array(np.array([0, 0, heads, head]), "split")]
    weights.append(numpy_helper.from_array(np.array([0, 0, width]), "joined"))
    inputs, outputs = [value("input_ids", ["batch", "tokens"], TensorProto.INT64)], []

    def op(kind, *operands, out=None, **attributes):
        nodes.append(helper.make_node(kind, operands, [out or f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def project(x, name):
        weights.append(random_weight(name, width, width))
        return op("Transpose", op("Reshape", op("MatMul", x, name), "split"), perm=[0, 2, 1, 3])

    for i in range(layers):
        for part in ("key", "value"):
            inputs.append(value(f"past_key_values.{i}.{part}", ["batch", heads, "past", head]))
            outputs.append(value(f"present.{i}.{part}", ["batch", heads, "total", head]))
            op("Concat", inputs[-1].name, project(f"x{i}", f"{part}{i}"), out=outputs[-1].name, axis=2)
        keys = op("Transpose", f"present.{i}.key", perm=[0, 1, 3, 2])
        mixed = op("MatMul", op("Softmax", op("MatMul", project(f"x{i}", f"query{i}"), keys)), f"present.{i}.value")
        op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), "joined", out=f"x{i + 1}")
    return save_model(path, nodes, inputs, [value(f"x{layers}", None), *outputs], weights)


class RangeHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def redirect(self):
        """Like the hub's, an address is signed for the range that was asked for."""
        signature = self.headers.get("Range", "any").removeprefix("bytes=")
        self.reply(302, {"Location": f"{self.path.removeprefix('/moved')}?{signature}"}, b"")

    def do_HEAD(self):
        if self.path.startswith("/moved/") and self.server.has_head:
            return self.redirect()
        self.reply(200 if self.server.has_head else 501, {}, b"")

    def do_GET(self):
        server = self.server
        name, _, signature = unquote(self.path).lstrip("/").partition("?")
        server.requests.append(name)
        if name.startswith("moved/"):
            return self.redirect()
        if signature not in ("", "any", self.headers.get("Range", "").removeprefix("bytes=")):
            server.requests.append("wrong signature")
            return self.reply(403, {}, b"Invalid range.")
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            return self.reply(fault, {}, b"Not now.")
        path = server.root / name
        if not path.is_file():
            return self.reply(404, {}, b"No such file.")
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.ranges else None
        first, last = (int(wanted[1]), min(int(wanted[2]), size - 1)) if wanted else (0, size - 1)
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        headers = {"Content-Range": f"bytes {first + (fault == 'shift')}-{last}/{size}"} if wanted else {}
        headers["ETag"] = '"other"' if fault == "change" else '"usual"'
        self.reply(206 if wanted else 200, headers, body, cut=fault == "cut")

    def reply(self, status, headers, body, cut=False):
        self.send_response(status)
        for name, text in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, text)
        self.end_headers()
        self.server.sent.append(len(body))
        self.close_connection = cut
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def range_server(root):
    """Each entry of `faults` spoils one reply: an HTTP status, "cut", "shift", "change", or None for no harm."""
    with ThreadingHTTPServer(("127.0.0.1", 0), RangeHandler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.handle_error = lambda *_: None
        server.root, server.ranges, server.faults, server.requests, server.sent = root, True, [], [], []
        server.has_head = True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()
