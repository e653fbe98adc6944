"""A whole repository of the hub, which a server on this machine stands in for."""

import json

import pytest
from cli.files import text_model
from onnx import TensorProto
from weft_cli import assert_fails

from .support import assess, chain, decoder, hollow_chain, random_weight
from .test_sizes import weight

IMAGE = f"""g(float[batch, num_channels, height, width] x) => (y) {{ {weight("w", 4, 3, 3, 3)}  y = Conv(x, w) }}"""


@pytest.fixture
def repository(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    folder = server.root / "owner/name/resolve/main"
    (folder / "onnx").mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    return folder


def publish(repository, *absent):
    files = [*(str(path.relative_to(repository)) for path in repository.rglob("*.*")), *absent]
    listing = repository.parents[3] / "api/models/owner/name/revision/main"
    listing.parent.mkdir(parents=True)
    card = {"note": 'a "rfilename": \\', "rfilename": "onnx/model_bnb4.onnx"}
    listing.write_text(json.dumps({"cardData": card, "siblings": [{"rfilename": name} for name in files]}))


def test_the_files_of_a_pipeline_add_up_and_the_smallest_type_wins(weft, repository):
    for suffix, width in ("", 96), ("_quantized", 64), ("_q4", 32):
        chain(repository / f"onnx/encoder_model{suffix}.onnx", [random_weight("w", width, width)])
    for name in "decoder_model_merged", "decoder_model_merged_quantized", "decoder_model", "decoder_with_past_model":
        decoder(repository / f"onnx/{name}.onnx")
    publish(repository)
    report = assess(weft, "hf:owner/name", "--plan-only")
    assert [variant["dtype"] for variant in report["variants"]] == ["q8", "fp32"]
    assert report["options"] == {"dtype": "q8", "device": "webgpu"} and '"hf:owner/name" in q8' in report["verdict"]
    assert report["files"] == ["onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx"]
    parts = [assess(weft, repository / file, "--plan-only") for file in report["files"]]
    for key in "download_bytes", "total_bytes", "weight_bytes":
        assert report[key] == sum(part[key] for part in parts)
    assert report["cache_bytes_per_token"] == parts[1]["cache_bytes_per_token"]


def test_types_that_cannot_run_or_be_read_are_passed_over(native, repository):
    hollow_chain(repository / "onnx/model.onnx", 2, 512)
    hollow_chain(repository / "onnx/model_fp16.onnx", 2, 512, TensorProto.FLOAT16)
    text_model(repository / "onnx/model_q4.onnx", "g(float[2] x) => (y) { y = Unheard(x) }")
    publish(repository, "onnx/model_int8.onnx")
    report = assess(native, "hf:owner/name", "--plan-only")
    why = {variant["dtype"]: variant["blockers"] for variant in report["variants"]}
    assert report["dtype"] == "fp32" and "shader-f16" in why["fp16"][0]["message"]
    assert why["q4"][0]["file"] == "onnx/model_q4.onnx" and "404" in why["int8"][0]["message"]
    assert assess(native, "hf:owner/name", "--profile", "phone")["dtype"] == "fp16"
    assert "options" not in assess(native, "hf:owner/name", "--profile", "phone", "--memory-budget", "1kB", code=1)


def test_sizes_come_from_the_preprocessor(native, repository):
    text_model(repository / "onnx/model.onnx", IMAGE)
    (repository / "config.json").write_text('{"vision_config": {"num_channels": 3, "image_size": 99}}')
    (repository / "preprocessor_config.json").write_text('{"crop_size": {"height": 40, "width": 56}, "size": 64}')
    publish(repository)
    sizes = {"batch": 1, "num_channels": 3, "height": 40, "width": 56}
    assert assess(native, "hf:owner/name", "--plan-only")["dims"] == sizes
    assert assess(native, "hf:owner/name", "--plan-only", "--image-size", "8")["dims"]["width"] == 8
    assert assess(native, text_model(repository / "beside.onnx", IMAGE), "--plan-only")["dims"] == sizes


def test_other_repositories_get_a_remedy(weft, repository):
    assert_fails(weft.call("assess", "hf:owner/name", "--plan-only"), 2, "cannot list hf:owner/name", "404")
    publish(repository, "voices/one.onnx")
    assert_fails(weft.call("assess", "hf:owner/name", "--plan-only"), 2, 'as in "hf:owner/name/voices/one.onnx"')
