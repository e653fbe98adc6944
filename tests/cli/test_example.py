"""The README's first command."""

import re
import subprocess

import numpy as np
from models.case import ort_session
from tokenizers import Tokenizer
from weft_cli import ROOT


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def minilm(name):
    return output_of(ROOT / "build/native/weft-fetch", f"hf:Xenova/all-MiniLM-L6-v2/{name}").strip()


def reference_embeddings(sentences):
    tokenizer = Tokenizer.from_file(minilm("tokenizer.json"))
    tokenizer.no_padding()
    session = ort_session(minilm("onnx/model.onnx"))
    for sentence in sentences:
        ids = np.array([tokenizer.encode(sentence).ids])
        [states] = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
        yield states[0].sum(0) / np.linalg.norm(states[0].sum(0))


def test_demo_finds_the_closest_sentence():
    text = output_of(ROOT / "weft", "demo")
    assert text.startswith("Device: ")
    assert "Closest: Water ferns" in text


def test_demo_agrees_with_ort_on_the_users_sentences():
    query = "Where's good COFFEE?"
    sentences = [
        "A naïve café in Zürich—it's “unbeatably” cheap!",
        "Tokenizers   mis-split 3.14%",
        "東京 🙂",
        "x" * 120,
    ]
    lines = re.findall(r"^ +(-?\d\.\d+)  (.*)$", output_of(ROOT / "weft", "demo", query, *sentences), re.MULTILINE)
    shown = {sentence: float(similarity) for similarity, sentence in lines}
    wanted, *others = reference_embeddings([query, *sentences])
    np.testing.assert_allclose([shown[sentence] for sentence in sentences], np.array(others) @ wanted, atol=1e-3)
