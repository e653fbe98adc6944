import numpy as np
from huggingface_hub import hf_hub_download
from on_weft import use_weft_alone
from piper import PiperVoice, SynthesisConfig

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))


def speak():
    (chunk,) = PiperVoice.load(model, config).synthesize("Hello.", SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return chunk.audio_float_array


expected = speak()
use_weft_alone()
np.testing.assert_allclose(speak(), expected, atol=2e-3)
