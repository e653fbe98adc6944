import json
from pathlib import Path

import numpy as np
import onnxruntime
import weft
from optimum.onnxruntime import ORTModelForFeatureExtraction
from transformers import AutoTokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
tokens = AutoTokenizer.from_pretrained(MINILM)(["Where can I eat?", "Trains leave"], padding=True, return_tensors="np")


def embed(provider):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    model = ORTModelForFeatureExtraction.from_pretrained(
        MINILM, subfolder="onnx", file_name="model.onnx", provider=provider, session_options=options
    )
    states = model(**tokens).last_hidden_state
    events = json.loads(Path(model.session.end_profiling()).read_text())
    return states, {event["args"]["provider"] for event in events if "provider" in event.get("args", {})}


(expected, _), (actual, providers) = embed("CPUExecutionProvider"), embed(weft.register_with_onnxruntime())
assert providers == {"WeftExecutionProvider"}
np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
