"""A decoder whose cache holds only its window, as onnxruntime-genai's builder writes it for the CPU."""

import numpy as np
import onnx
from cli.files import text_model
from models.case import ort_outputs, ort_session

WORDS, HEAD, WINDOW = 50, 16, 4


def decoder(path, slides):
    text = f"""g(int64[batch, tokens] input_ids, int64[batch, total] attention_mask,
        float[batch, 1, held, {HEAD}] past_key, float[batch, 1, held, {HEAD}] past_value)
      => (logits, present_key, present_value) <int64[1] one = {{1}}, int64 second = {{1}}> {{
      words = Gather(table, input_ids)
      count = ReduceSum<keepdims = 0>(attention_mask, one)  last = Sub(count, one)  lengths = Cast<to = 6>(last)
      shape = Shape(attention_mask)  columns = Gather(shape, second)  total = Cast<to = 6>(columns)
      mixed, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1,
        scale = 0.05, local_window_size = {WINDOW}{", sliding_window_cache = 1" * slides}>(
        words, words, words, past_key, past_value, lengths, total)
      logits = MatMul(mixed, head) }}"""
    model, random = onnx.load(text_model(path, text)), np.random.default_rng(0)
    for name, shape in (("table", (WORDS, HEAD)), ("head", (HEAD, WORDS))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, "f4"), name))
    onnx.save(model, path)
    return path


def test_generate_gives_the_tokens_of_a_whole_cache(package, tmp_path):
    oracle, empty = ort_session(decoder(tmp_path / "whole.onnx", False)), np.zeros((1, 1, 0, HEAD), "f4")
    tokens = [3, 14, 15, 9, 26, 5]
    for _ in range(10):
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), "i8")}
        logits = ort_outputs(oracle, feeds | {"past_key": empty, "past_value": empty})["logits"]
        tokens.append(int(logits[0, -1].argmax()))
    session = package.InferenceSession(decoder(tmp_path / "sliding.onnx", True))
    assert list(session.generate(tokens[:6], max_new_tokens=10)) == tokens[6:] and len(set(tokens[6:])) > 3


def test_assess_gives_the_cache_its_window(package, tmp_path):
    report = package.assess(decoder(tmp_path / "sliding.onnx", True), plan_only=True)
    assert report["runs"] and report["dims"] == {"batch": 1, "held": WINDOW}
