"""Writes small stand-ins for the models that the demo page fetches, and prints their folder."""

import json

from models import pretrained, speech
from models.case import cached
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from . import app_models, dependent_models


def chat(folder):
    """A tiny Llama whose words are "w0", "w1" and so on. One in ten ends an answer."""
    app_models.tiny_llama(folder)
    words = Tokenizer(models.WordPiece({f"w{number}": number for number in range(1003)}, unk_token="w0"))
    words.pre_tokenizer, words.decoder = pre_tokenizers.WhitespaceSplit(), decoders.WordPiece()
    words.save(str(folder / "tokenizer.json"))
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": list(range(0, 1003, 10))}))


def hub(folder):
    for repository in (app_models.SMOLLM, app_models.WHISPER, pretrained.MINILM, speech.KOKORO):
        (folder / repository / "onnx").mkdir(parents=True)
    chat(folder / app_models.SMOLLM)
    app_models.link(folder / app_models.WHISPER, app_models.WHISPER, "onnx/encoder_model_quantized.onnx")
    dependent_models.encoder(folder / pretrained.MINILM)
    dependent_models.kokoro(folder / speech.KOKORO)


if __name__ == "__main__":
    print(cached("demo_hub", hub))
