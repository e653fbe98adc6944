"""Text generation in both export styles against ORT on the CPU. The real model is too slow for CI: use `-m slow`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from bench import decoders
from bench.architectures import randomise

from .case import cached, ort_outputs, ort_session

GENERATE = Path(__file__).parents[1] / "js/generate.mjs"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPORTERS = {"built": decoders.export_built, "traced": decoders.export_traced}
STEPS = 32


def tiny():
    import transformers

    sizes = {"hidden_size": 192, "intermediate_size": 160, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = transformers.Qwen2Config(num_hidden_layers=2, vocab_size=200, attn_implementation="eager", **sizes)
    torch.manual_seed(0)
    model = transformers.Qwen2ForCausalLM(config).eval()
    randomise(model)
    return model, [3, 141, 59, 26, 53, 58, 97]


def smollm():
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32, attn_implementation="eager")
    chat = [{"role": "user", "content": "Explain how a loom weaves cloth."}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    return model.eval(), tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


def generate_with_ort(path, prompt):
    session = ort_session(path)
    empty = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), "f") for x in session.get_inputs() if "past" in x.name}
    feeds, tokens, logits, start = empty, list(prompt), [], 0
    while len(logits) < STEPS:
        feeds |= {"input_ids": [tokens[start:]], "attention_mask": [[1] * len(tokens)]}
        feeds |= {"position_ids": [list(range(start, len(tokens)))]}
        outputs = ort_outputs(session, {x.name: np.array(feeds[x.name]) for x in session.get_inputs()})
        feeds = {name.replace("present", "past_key_values"): value for name, value in outputs.items()}
        logits.append(outputs["logits"][0, -1])
        start = len(tokens)
        tokens.append(int(logits[-1].argmax()))
    return {"prompt": prompt, "tokens": tokens[len(prompt) :], "logits": logits}


def exported(source, style):
    """Quantised and converted by ORT's tools, as published files are."""

    def write(case):
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
        from onnxruntime.transformers.float16 import convert_float_to_float16

        model, prompt = source()
        EXPORTERS[style](model, case / "fp32.onnx")
        quantizer = MatMulNBitsQuantizer(onnx.load(case / "fp32.onnx"), block_size=32, is_symmetric=True)
        quantizer.process()
        onnx.save(quantizer.model.model, case / "q4.onnx")
        onnx.save(convert_float_to_float16(quantizer.model.model, disable_shape_infer=True), case / "q4f16.onnx")
        for kind in ("fp32", "q4"):
            np.savez(case / f"{kind}.npz", **generate_with_ort(case / f"{kind}.onnx", prompt))

    return cached(f"{source.__name__}_decoder_{style}", write)


def generate(path, expected, logits_file, **request):
    request |= {"model": path, "prompt": expected["prompt"].tolist(), "steps": STEPS, "logitsFile": logits_file}
    finished = subprocess.run(["node", GENERATE, json.dumps(request, default=str)], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


SOURCES = pytest.mark.parametrize("source", [tiny, pytest.param(smollm, marks=pytest.mark.slow)])


@SOURCES
@pytest.mark.parametrize("style", EXPORTERS)
@pytest.mark.parametrize("kind", ["fp32", "q4"])
def test_greedy_tokens_are_orts(tmp_path, source, style, kind):
    case = exported(source, style)
    expected = np.load(case / f"{kind}.npz")
    result = generate(case / f"{kind}.onnx", expected, tmp_path / "logits")
    assert result["tokens"] == result["generated"] == expected["tokens"].tolist()
    assert result["variants"] <= 3
    logits = np.fromfile(tmp_path / "logits", np.float32).reshape(STEPS, -1)
    np.testing.assert_allclose(logits, expected["logits"], rtol=1e-3, atol=2e-3)


@SOURCES
@pytest.mark.parametrize("style", EXPORTERS)
def test_q4f16_follows_q4_in_six_dispatches_a_layer_on_default_limits(tmp_path, source, style):
    case = exported(source, style)
    expected = np.load(case / "q4.npz")
    forced = expected["tokens"].tolist()
    result = generate(case / "q4f16.onnx", expected, tmp_path / "logits", forced=forced, limits="default")
    logits, exact = np.fromfile(tmp_path / "logits", np.float16).reshape(STEPS, -1).astype("f"), expected["logits"]
    cosines = np.vecdot(logits, exact) / np.linalg.norm(logits, axis=1) / np.linalg.norm(exact, axis=1)
    assert cosines.min() >= 0.999
    layers = len(onnx.load(case / "q4.onnx").graph.output) // 2
    assert result["dispatches"] <= 6 * layers + 6
