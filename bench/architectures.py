"""Real architectures with random weights, chosen so that every layer shows in the output."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import torch
from torch import nn


@dataclass
class Architecture:
    model: nn.Module
    inputs: list[torch.Tensor]
    call: Callable[..., torch.Tensor] = lambda model, *inputs: model(*inputs)[0]
    free_axes: tuple[int, ...] = ()  # Of every input.
    after_randomising: Callable[[], object] = lambda: None


def bert(batch: int, tokens: int, dynamic: bool, **sizes: Any) -> Architecture:
    import transformers

    config = transformers.BertConfig(**sizes, attn_implementation="eager")
    ids = torch.randint(0, config.vocab_size, (batch, tokens))
    mask = torch.ones_like(ids)
    mask[-1, -tokens // 4 :] = 0
    return Architecture(
        transformers.BertModel(config, add_pooling_layer=False), [ids, mask], free_axes=(0, 1) * dynamic
    )


def minilm(batch: int, dynamic: bool = False) -> Architecture:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    return bert(batch, 32 if batch == 1 else 128, dynamic, **sizes)


def tiny_bert(batch: int) -> Architecture:
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    return bert(batch, 24, True, vocab_size=100, **sizes)


def vision(name: str, batch: int, side: int, free_axes: tuple[int, ...] = (), **options: Any) -> Architecture:
    import timm

    image = torch.randn(batch, 3, side, side)
    return Architecture(timm.create_model(name, **options), [image], lambda model, x: model(x), free_axes)


def whisper_base_encoder(batch: int) -> Architecture:
    import transformers

    sizes: dict[str, Any] = {"d_model": 512, "encoder_layers": 6, "encoder_attention_heads": 8}
    config = transformers.WhisperConfig(
        **sizes, encoder_ffn_dim=2048, decoder_layers=1, decoder_attention_heads=8, attn_implementation="eager"
    )
    return Architecture(transformers.WhisperModel(config).encoder, [torch.randn(batch, 80, 3000)])


def whisper_of_any_length(batch: int) -> Architecture:
    def encode(model: Any, features: torch.Tensor) -> Any:
        """The library's own forward() insists on 30 seconds."""
        x = nn.functional.gelu(model.conv2(nn.functional.gelu(model.conv1(features)))).transpose(1, 2)
        x = x + model.embed_positions.weight[: x.shape[1]]
        for layer in model.layers:
            x = layer(x, None)
            x = x[0] if isinstance(x, tuple) else x
        return model.layer_norm(x)

    return replace(whisper_base_encoder(batch), call=encode, free_axes=(0, 2))


def t5_small(batch: int) -> Architecture:
    import transformers

    model: Any = transformers.T5Model(transformers.T5Config(use_cache=False, attn_implementation="eager"))

    def scale_queries() -> None:
        """T5 leaves the scaling of its scores to these weights."""
        for name, parameter in model.named_parameters():
            if name.endswith(".q.weight"):
                parameter.data /= 8

    def translate(model: Any, source: torch.Tensor, target: torch.Tensor) -> Any:
        return model(input_ids=source, decoder_input_ids=target)[0]

    ids = [torch.randint(0, 32000, (batch, tokens)) for tokens in (128, 64)]
    return Architecture(model, ids, translate, after_randomising=scale_queries)


def depthpro(batch: int) -> Architecture:
    import transformers

    vit: dict[str, Any] = {"model_type": "dinov2", "image_size": 384, "patch_size": 16}
    vit |= {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
    config = transformers.DepthProConfig(image_model_config=vit, patch_model_config=vit, fov_model_config=vit)
    model = transformers.DepthProForDepthEstimation(config)
    model.head.layers[-1] = nn.Identity()  # With random weights this last ReLU can blank the whole picture.
    return Architecture(model, [torch.randn(batch, 3, 1536, 1536)], lambda model, x: model(x).predicted_depth)


def published_depthpro(batch: int, patch: int, vit: dict[str, Any], **sizes: Any) -> Architecture:
    """With the focal length's encoder, and with its 35 patches cut by Slice, where transformers would unfold."""
    import transformers
    from transformers.models.depth_pro import modeling_depth_pro

    levels: list[list[torch.Tensor]] = []

    def cut(image: torch.Tensor, patch_size: int, overlap_ratio: float) -> torch.Tensor:
        starts = range(0, int(image.shape[-1]) - patch + 1, int(patch_size * (1 - overlap_ratio)))
        levels.insert(0, [image[..., y : y + patch, x : x + patch] for y in starts for x in starts])
        return torch.cat(levels[0])

    def both_outputs(model: nn.Module, image: torch.Tensor) -> torch.Tensor:
        with mock.patch.object(modeling_depth_pro, "split_to_patches", cut):
            outputs = model(image)
        combined: torch.Tensor = outputs.predicted_depth + outputs.field_of_view[:, None, None]
        return combined

    vit = vit | {"model_type": "dinov2", "image_size": patch, "patch_size": 16}
    encoders: dict[str, Any] = {f"{name}_model_config": vit for name in ("image", "patch", "fov")}
    config = transformers.DepthProConfig(**encoders, **sizes, patch_size=patch, use_fov_model=True)
    model = transformers.DepthProForDepthEstimation(config)
    model.head.layers[-1] = nn.Identity()
    encoder = model.depth_pro.encoder.patch_encoder.model
    encoder.register_forward_pre_hook(lambda *_: torch.cat([part for level in levels[:3] for part in level]))
    return Architecture(model, [torch.randn(batch, 3, 4 * patch, 4 * patch)], both_outputs)


def tiny_depthpro(batch: int) -> Architecture:
    vit = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    features = {"intermediate_feature_dims": [16, 16], "scaled_images_feature_dims": [32, 32, 16]}
    return published_depthpro(batch, 64, vit, **features, fusion_hidden_size=16, intermediate_hook_ids=[1, 0])


def birefnet(batch: int, side: int, *sizes: Any) -> Architecture:
    from .birefnet import BiRefNet

    return Architecture(BiRefNet(side, *sizes), [torch.randn(batch, 3, side, side)], lambda model, x: model(x))


def import_diffusers() -> Any:
    # It needs neither package here, and refuses versions of them that it does not know.
    sys.modules.update(dict.fromkeys(("transformers", "peft")))  # type: ignore[arg-type]
    import diffusers

    return diffusers


def sd15_unet(batch: int) -> Architecture:
    model = import_diffusers().UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    return Architecture(model, [torch.randn(batch, 4, 64, 64), torch.randn(batch), torch.randn(batch, 77, 768)])


def sd15_vae(batch: int) -> Architecture:
    model = import_diffusers().AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    )
    return Architecture(model, [torch.randn(batch, 4, 64, 64)], lambda model, latent: model.decode(latent)[0])


FAMILIES: dict[str, Callable[[int], Architecture]] = {
    "minilm": minilm,
    "minilm_dynamic": lambda batch: minilm(batch, dynamic=True),
    "resnet50": lambda batch: vision("resnet50", batch, 224),
    "vit_b16": lambda batch: vision("vit_base_patch16_224", batch, 224),
    "swin_t_1024": lambda batch: vision("swin_tiny_patch4_window7_224", batch, 1024, img_size=1024, num_classes=0),
    "whisper_base_encoder": whisper_base_encoder,
    "sd15_unet": sd15_unet,
    "sd15_vae": sd15_vae,
    "depthpro": depthpro,
    "depthpro_published": lambda batch: published_depthpro(
        batch, 384, {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
    ),
    "birefnet_lite": lambda batch: birefnet(batch, 1024, 96, (2, 2, 6, 2), 7),
    "birefnet_large": lambda batch: birefnet(batch, 1024, 192, (2, 2, 18, 2), 12),
    "tiny_birefnet": lambda batch: birefnet(batch, 128, 32, (2, 2, 1, 1), 7, 8),
    "tiny_depthpro": tiny_depthpro,
    "vit_b16_dynamic": lambda batch: vision("vit_base_patch16_224", batch, 224, free_axes=(0,)),
    "whisper_base_encoder_dynamic": whisper_of_any_length,
    "convnext_t": lambda batch: vision("convnext_tiny", batch, 224),
    "mobilenet_v3": lambda batch: vision("mobilenetv3_large_100", batch, 224),
    "dinov2_s": lambda batch: vision("vit_small_patch14_dinov2", batch, 518),
    "t5_small": t5_small,
    "tiny_bert": tiny_bert,
    "tiny_resnet": lambda batch: vision("resnet10t", batch, 32, channels=(16, 24, 32, 48), num_classes=50),
}


def randomise(model: nn.Module) -> None:
    """Libraries start biases and some norm weights at zero, and other weights so small that a branch does not count."""
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if name.endswith("bias"):
                nn.init.normal_(parameter, 0, 0.1)
            elif parameter.dim() == 1:
                nn.init.uniform_(parameter, 0.7, 1.3)
            elif isinstance(module, nn.ConvTranspose2d):
                nn.init.normal_(parameter, 0, module.in_channels**-0.5)
            elif isinstance(module, (nn.Linear, nn.Conv1d, nn.Conv2d)):
                nn.init.normal_(parameter, 0, parameter[0].numel() ** -0.5)
            else:  # Embeddings, class tokens and position tables.
                nn.init.normal_(parameter, 0, 0.5)
        for name, statistic in module.named_buffers(recurse=False):
            if name == "running_mean":
                nn.init.normal_(statistic, 0, 0.1)
            elif name == "running_var":
                nn.init.uniform_(statistic, 0.7, 1.3)
