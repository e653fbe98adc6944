"""The scripts in examples/vision, on small random models with the published inputs and outputs."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import CLIPTokenizer
from weft_cli import ROOT

from .case import ort_session


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "vision"
    shutil.copytree(ROOT / "examples/vision", folder, ignore=shutil.ignore_patterns("node_modules"))
    package = json.loads((folder / "package.json").read_text())
    del package["dependencies"]["weft-onnx"]
    (folder / "package.json").write_text(json.dumps(package))
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline"], cwd=folder, check=True)
    (folder / "node_modules/weft-onnx").symlink_to(ROOT)

    def run(name, *arguments):
        done = subprocess.run(["node", folder / name, *arguments], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr

    return run


def export(module, folder, *inputs):
    folder.mkdir(parents=True)
    torch.onnx.export(module, inputs, folder / "model.onnx", opset_version=17, dynamo=False)
    session = ort_session(folder / "model.onnx")
    return lambda *given: session.run(None, {x.name: y for x, y in zip(session.get_inputs(), given, strict=True)})[0]


def assert_picture(actual, expected):
    assert expected.std() > 0.05
    np.testing.assert_allclose(actual, expected.clip(0, 1) * 255, atol=2)


@pytest.fixture
def photo(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    torch.manual_seed(0)
    return pixels


def planes(photo, mean, deviation):
    return ((photo / 255 - mean) / deviation).astype(np.float32).transpose(2, 0, 1)[None]


def test_remove_background(run_script, photo, tmp_path):
    model = export(torch.nn.Conv2d(3, 1, 3, padding=1), tmp_path / "onnx", torch.zeros(1, 3, 24, 32))
    run_script("remove-background.mjs", tmp_path, tmp_path / "photo.png", tmp_path / "out.png", "--budget", "1")
    result = np.array(Image.open(tmp_path / "out.png"))
    np.testing.assert_array_equal(result[..., :3], photo)
    logits = model(planes(photo, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))[0, 0]
    assert_picture(result[..., 3], 1 / (1 + np.exp(-logits)))


def test_estimate_depth_in_half_precision(run_script, photo, tmp_path):
    model = export(torch.nn.Conv2d(3, 1, 1).half(), tmp_path / "m", torch.zeros(1, 3, 24, 32).half())
    run_script("estimate-depth.mjs", tmp_path / "m", tmp_path / "photo.png", tmp_path / "out.png")
    depth = model(planes(photo, 0.5, 0.5).astype(np.float16))[0, 0].astype(np.float32)
    assert_picture(np.array(Image.open(tmp_path / "out.png")), (depth.max() - depth) / np.ptp(depth))


class Denoiser(torch.nn.Module):
    def forward(self, sample, time, meaning):
        places = torch.linspace(0, 0.05, 77)[:, None]
        return sample + 0.1 * torch.sin(sample + time / 300 + (meaning * places).sum(1)[..., None, None])


def write_tokenizer(folder):
    letters = [chr(code) for code in range(33, 324)]
    merges = [("o", "r"), ("s", "t"), ("st", "or"), ("stor", "m</w>"), ("i", "n</w>")]
    pieces = [*letters, *(f"{c}</w>" for c in letters), *map("".join, merges), "<|startoftext|>", "<|endoftext|>"]
    folder.mkdir()
    (folder / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges))
    return CLIPTokenizer.from_pretrained(folder)


def seeded_noise(seed, count):
    uniform = np.array([(seed + 1) * pow(48271, i + 1, 2**31 - 1) % (2**31 - 1) for i in range(2 * count)]) / (
        2**31 - 1
    )
    return np.sqrt(-2 * np.log(uniform[::2])) * np.cos(2 * np.pi * uniform[1::2])


def test_text_to_image(run_script, tmp_path):
    torch.manual_seed(0)
    prompt, sample = "A café's tower in 2 STORMS, in a storm!", torch.zeros(2, 4, 4, 4)
    tokens = write_tokenizer(tmp_path / "tokenizer")([prompt, ""], padding="max_length", max_length=77).input_ids
    encoder = export(torch.nn.Embedding(600, 4), tmp_path / "text_encoder", torch.zeros(2, 77, dtype=torch.int32))
    unet = export(Denoiser(), tmp_path / "unet", sample, torch.zeros(1, dtype=torch.int64), torch.zeros(2, 77, 4))
    upscale = torch.nn.ConvTranspose2d(4, 3, 8, 8)
    decoder = export(torch.nn.Sequential(upscale, torch.nn.Softsign()), tmp_path / "vae_decoder", sample[:1])
    run_script("text-to-image.mjs", tmp_path, prompt, tmp_path / "out.png", "--steps", "4", "--side", "32")

    times, signal = [999, 749, 499, 249], np.cumprod(1 - np.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2)
    sigmas = [*np.sqrt(1 / signal[times] - 1), 0]
    meaning, latents = encoder(np.int32(tokens)), seeded_noise(1, 64).reshape(1, 4, 4, 4) * sigmas[0]
    for i, time in enumerate(times):
        scaled = np.float32(latents / np.hypot(sigmas[i], 1)).repeat(2, 0)
        wanted, plain = unet(scaled, np.array([time]), meaning)
        latents += (plain + 7.5 * (wanted - plain)) * (sigmas[i + 1] - sigmas[i])
    expected = decoder(np.float32(latents / 0.18215))[0].transpose(1, 2, 0)
    assert_picture(np.array(Image.open(tmp_path / "out.png")), (expected + 1) / 2)
