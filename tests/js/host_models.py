"""Writes a model, with ONNX Runtime's results in runs.json, and prints its folder: python -m js.host_models NAME"""

import json
import sys

import numpy as np
import onnx
from models import pretrained
from models.case import cached, ort_outputs, ort_session
from onnx import numpy_helper, parser


def plain(tensors):
    return {name: {"type": str(x.dtype), "dims": x.shape, "data": x.ravel().tolist()} for name, x in tensors.items()}


def runs_of(folder, batches):
    session = ort_session(folder / "model.onnx")
    return [{"feeds": plain(feeds), "outputs": plain(ort_outputs(session, feeds))} for feeds in batches]


def small(folder):
    """A padded convolution, attention, a deep product and a norm, on random weights."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        small (float[1, 4, 6, 6] image) => (float[36, 32] y) <int64[2] flat = {256, 36}> {
            features = Conv<pads = [1, 1, 1, 1]>(image, kernel)
            columns = Reshape(features, flat)
            rows = Transpose(columns)
            tokens = MatMul(rows, narrow)
            keys = Transpose(tokens)
            scores = MatMul(tokens, keys)
            shares = Softmax(scores)
            mixed = MatMul(shares, tokens)
            y = LayerNormalization(mixed, gain)
        }""")
    random = np.random.default_rng(0)
    for name, shape in {"kernel": (256, 4, 3, 3), "narrow": (256, 32), "gain": (32,)}.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, "f") / 16, name))
    onnx.save(model, folder / "model.onnx")
    return runs_of(folder, [{"image": random.standard_normal((1, 4, 6, 6), "f")}])


def halves(folder):
    """A product in f16 of small whole numbers, which is exact."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        halves (float[256, 64] x) => (float[256, 256] y) {
            narrow = Cast<to = 10>(x)
            product = MatMul(narrow, weights)
            y = Cast<to = 1>(product)
        }""")
    random = np.random.default_rng(0)
    model.graph.initializer.append(numpy_helper.from_array(random.integers(-3, 4, (64, 256)).astype("e"), "weights"))
    onnx.save(model, folder / "model.onnx")
    return runs_of(folder, [{"x": random.integers(-3, 4, (256, 64)).astype("f")}])


def cubic(folder):
    """Much work on little input. It has no results."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        cubic (float[4096, 1] x) => (float y) {
            row = Transpose(x)
            square = Max(x, row)
            product = MatMul(square, square)
            y = ReduceMax<keepdims = 0>(product)
        }""")
    onnx.save(model, folder / "model.onnx")
    return []


def minilm(folder):
    (folder / "model.onnx").symlink_to(pretrained.minilm_file("model.onnx"))
    return runs_of(folder, pretrained.sentence_batches()[:2])


def resnet(folder, exported):
    """The real ResNet-50, on an image that is small enough for a software GPU."""
    size = 64
    model = onnx.load(exported / "model.onnx")
    for dim in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dim.dim_value = size
    onnx.save(model, folder / "model.onnx")
    return runs_of(folder, [{"image": pretrained.clouds(1, size, size)}])


def traced_qwen():
    from models.test_decoders import exported, tiny

    return exported(tiny, "traced")


def decoder(folder, exported):
    """A tiny Qwen2 in q4f16, with the last logits of q4. Each run after the first is to be fed the caches before it."""
    (folder / "model.onnx").symlink_to(exported / "q4f16.onnx")
    expected = np.load(exported / "q4.npz")
    inputs = ort_session(exported / "q4.onnx").get_inputs()
    feeds = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float16) for x in inputs if "past" in x.name}
    runs, start = [], 0
    for ids, logits in zip([expected["prompt"], *expected["tokens"][:3, None]], expected["logits"], strict=False):
        positions = np.arange(start, start := start + len(ids))
        feeds |= {"input_ids": ids[None], "attention_mask": np.ones((1, start), int), "position_ids": positions[None]}
        runs.append({"feeds": plain(feeds), "outputs": plain({"logits": logits})})
        feeds = {}
    return runs


# Each writer, then the cases that it reads. They are made first, since the cache has one lock.
MODELS = {
    "cubic": [cubic],
    "decoder": [decoder, traced_qwen],
    "halves": [halves],
    "minilm": [minilm],
    "resnet": [resnet, pretrained.resnet50],
    "small": [small],
}

if __name__ == "__main__":
    writer, *makers = MODELS[sys.argv[1]]
    sources = [make() for make in makers]

    def write(folder):
        (folder / "runs.json").write_text(json.dumps(writer(folder, *sources)))

    print(cached(f"host_{sys.argv[1]}", write))
