"""A tiny decoder of each architecture that onnxruntime-genai's model builder exports, against ORT on the CPU.

The weights are random. Run it with `pytest -m slow tests/models/test_builder_exports.py`.
"""

import functools
import subprocess
import sys

import numpy as np
import onnx
import pytest
import safetensors.numpy
from weft_cli import Weft

from .case import CACHE, ort_outputs, ort_session

pytestmark = pytest.mark.slow
BUILDER = "onnxruntime-genai==0.18.0"
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
# The builder takes any layer as wide as the vocabulary for the model's head.
SIZES |= {"num_hidden_layers": 2, "vocab_size": 136, "max_position_embeddings": 64, "initializer_range": 0.1}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
HEAD = {"head_dim": 16}
WINDOWED = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
CONVOLVING = {"layer_types": ["conv", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2, "linear_num_value_heads": 4}
LINEAR |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "head_dim": 32}
SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
PART_ROTATED = {"rope_parameters": SECTIONS | {"mrope_section": [2, 1, 1], "mrope_interleaved": True}}
LONG_ROPE = {"rope_type": "longrope", "type": "longrope", "short_factor": [1.0] * 8, "long_factor": [2.0] * 8}
GEMMA4 = HEAD | WINDOWED | {"attention_k_eq_v": True, "num_kv_shared_layers": 0, "hidden_size_per_layer_input": 0}
GEMMA4_GLOBAL = {"global_head_dim": 32, "num_global_key_value_heads": 1}
VISION = {"depth": 1, "hidden_size": 48, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}

# By transformers' class, with a suffix where the builder has two ways for one: the settings beyond SIZES.
ARCHITECTURES = {
    "Ernie4_5ForCausalLM": HEAD,
    "GemmaForCausalLM": HEAD,
    "Gemma2ForCausalLM": HEAD | WINDOWED,
    "Gemma3ForCausalLM": HEAD | WINDOWED,
    "Gemma4UnifiedForConditionalGeneration": GEMMA4 | GEMMA4_GLOBAL,
    "GptOssForCausalLM": HEAD | WINDOWED | {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 64},
    "GraniteForCausalLM": {"embedding_multiplier": 2.0, "residual_multiplier": 0.5, "logits_scaling": 2.0},
    "GraniteMoeHybridForCausalLM": {
        "layer_types": ["attention"] * 2,
        "num_local_experts": 0,
        "shared_intermediate_size": 96,
    }
    | {"position_embedding_type": "rope"},
    "HunYuanDenseV1ForCausalLM": HEAD,
    "Lfm2ForCausalLM": CONVOLVING,
    "Lfm2MoeForCausalLM": CONVOLVING | EXPERTS | {"num_dense_layers": 1},
    "LlamaForCausalLM": {"tie_word_embeddings": True},
    "MistralForCausalLM": {"sliding_window": 4},
    "NemotronForCausalLM": {"hidden_size": 128},
    "OlmoForCausalLM": {},
    "PhiForCausalLM": {"hidden_size": 128},
    "Phi3ForCausalLM": {"original_max_position_embeddings": 64},
    "Phi3ForCausalLM long": {"original_max_position_embeddings": 8, "rope_parameters": LONG_ROPE},
    "Qwen2ForCausalLM": {},
    "Qwen2_5_VLForConditionalGeneration": {"rope_parameters": SECTIONS},
    "Qwen3ForCausalLM": HEAD,
    "Qwen3VLForConditionalGeneration": HEAD | {"rope_parameters": SECTIONS | {"mrope_interleaved": True}},
    "Qwen3_5ForConditionalGeneration": LINEAR | PART_ROTATED,
    "Qwen3_5MoeForConditionalGeneration": LINEAR | PART_ROTATED | EXPERTS | {"shared_expert_intermediate_size": 64},
    "SmolLM3ForCausalLM": {"no_rope_layers": [1, 1]},
}
# The tokens of each call: a prompt that passes the windows' ends, a token, and a further turn.
CALLS = (7, 1, 3)
# The builder's WebGPU export of Gemma 4 mixes two types in its last product, which no runtime takes.
EXPORTS = [(name, "cpu") for name in ARCHITECTURES] + [
    (name, "webgpu") for name in ARCHITECTURES if "Gemma4" not in name
]


@functools.cache
def import_builder():
    folder = CACHE / BUILDER
    if not folder.exists():
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, BUILDER], check=True
        )
    sys.path.insert(0, str(folder / "onnxruntime_genai/models"))
    import builder

    # It reads Gemma's settings as an older transformers gave them.
    read_config = builder.Gemma4Model.make_config_init
    builder.Gemma3Model.make_rope_init = lambda _, config: setattr(config, "rope_local_base_freq", 1e3)

    def read_gemma4_config(self, config):
        config.text_config.allow_global_per_layer_attribute_access = True
        read_config(self, config)
        vars(config).update(GEMMA4_GLOBAL, allow_global_per_layer_attribute_access=True)

    builder.Gemma4Model.make_config_init = read_gemma4_config
    return builder


def add_mxfp4_experts(path):
    weights, random = safetensors.numpy.load_file(path), np.random.default_rng(0)
    for name in [name for name in weights if name.endswith("_proj")]:
        experts, depth, width = weights[name].shape
        weights[f"{name}_blocks"] = random.integers(0, 256, (experts, width, depth // 32, 16), np.uint8)
        weights[f"{name}_scales"] = np.full((experts, width, depth // 32), 122, np.uint8)
    safetensors.numpy.save_file(weights, path, {"format": "pt"})


def save_checkpoint(architecture, folder):
    import tokenizers
    import torch
    import transformers

    kind = getattr(transformers, architecture.split()[0])
    settings = SIZES | ARCHITECTURES[architecture]
    if "text_config" in kind.config_class.sub_configs:
        settings = {"text_config": settings} | ({"vision_config": VISION} if "Qwen" in architecture else {})
    torch.manual_seed(0)
    kind(kind.config_class(**settings)).save_pretrained(folder)
    if architecture.startswith("GptOss"):
        add_mxfp4_experts(f"{folder}/model.safetensors")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<pad>": 0, "<s>": 1, "</s>": 2}, "<pad>"))
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)


def empty_states(graph, head_size):
    def size(dim):
        name = dim.dim_param
        return dim.dim_value or (
            1 if "batch" in name else 8 if "sliding" in name else 0 if "sequence" in name else head_size
        )

    types = {value.name: value.type.tensor_type for value in graph.input if value.name.startswith("past")}
    return {
        name: np.zeros([size(dim) for dim in kind.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
        for name, kind in types.items()
    }


def conversation(run, graph, head_size):
    """Each runtime is fed its own caches. Gives the logits of every call."""
    random, states, past = np.random.default_rng(0), empty_states(graph, head_size), 0
    for tokens in CALLS:
        feeds = {"input_ids": random.integers(3, 128, (1, tokens)), "attention_mask": np.ones((1, past + tokens), "i8")}
        for value in graph.input:
            if value.name == "position_ids":
                shape = [3, 1, 1] if len(value.type.tensor_type.shape.dim) == 3 else [1, 1]
                feeds[value.name] = past + np.tile(np.arange(tokens), shape)
        outputs = run(feeds | states)
        yield outputs["logits"]
        states = {name: outputs["present." + name.split(".", 1)[1]] for name in states}
        past += tokens


def nodes_apart_from_logits(graph):
    needed, apart = {"logits"}, []
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output):
            apart.append(node.name)
        else:
            branches = [inner for attribute in node.attribute for inner in attribute.g.node]
            needed.update(name for reader in (node, *branches) for name in reader.input if name)
    return apart


def export(architecture, provider, folder):
    builder = import_builder()
    save_checkpoint(architecture, folder / "source")
    # ORT's CPU cannot normalise Q and K inside attention.
    for name, options in (("model", []), ("oracle", ["fuse_qk_norm_gqa=false"])):
        arguments = (None, str(folder / "source"), str(folder / name), "int4", provider, str(folder / "cache"))
        options += ["exclude_embeds=false", "hf_token=false"]
        builder.create_model(*arguments, **builder.parse_extra_options(*arguments, options))
    return folder / "model/model.onnx", folder / "oracle/model.onnx"


@pytest.mark.parametrize(("architecture", "provider"), EXPORTS)
def test_a_conversation_matches_ort(architecture, provider, tmp_path):
    model, oracle = export(architecture, provider, tmp_path)
    graph, weft = onnx.load(model, load_external_data=False).graph, Weft("native")
    assert nodes_apart_from_logits(graph) == []
    settings = SIZES | ARCHITECTURES[architecture]
    head_size = settings.get("head_dim", settings["hidden_size"] // settings["num_attention_heads"])
    actual = conversation(functools.partial(weft.run, model), graph, head_size)
    expected = conversation(functools.partial(ort_outputs, ort_session(oracle)), graph, head_size)
    # WebGPU's exports are in float16, which ORT rounds at every node.
    tolerance = {"rtol": 1e-3, "atol": 1e-4} if provider == "cpu" else {"rtol": 2e-2, "atol": 2e-2}
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, equal_nan=False, **tolerance)
    assert "will run" in weft.output_of("assess", model, "--plan-only", "--tokens", "8", "--context", "12")
