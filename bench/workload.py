"""Names the workloads, and the files that an exported one consists of."""

import re
from dataclasses import dataclass
from pathlib import Path

_SUITE = {
    "minilm-f32-b1": "MiniLM-L6 f32, 1 x 32 tokens",
    "minilm-f16-b32": "MiniLM-L6 f16, 32 x 128 tokens",
    "resnet50-f32-b1": "ResNet-50 f32",
    "resnet50-f16-b16": "ResNet-50 f16, batch 16",
    "vit_b16-f16-b8": "ViT-B/16 f16, batch 8",
    "whisper_base_encoder-f32-b1": "Whisper-base encoder f32",
    "whisper_base_encoder-f16-b1": "Whisper-base encoder f16",
    "swin_t_1024-f16-b1": "Swin-T f16, 1024 x 1024",
    "sd15_unet-f16-b2": "Stable Diffusion 1.5 UNet f16, batch 2",
    "sd15_vae-f16-b1": "Stable Diffusion 1.5 VAE decoder f16",
    "depthpro-f16-b1": "DepthPro f16, 1536 x 1536",
}
_UNTUNED = {
    "convnext_t-f16-b8": "ConvNeXt-T f16, batch 8",
    "mobilenet_v3-f32-b8": "MobileNetV3-Large f32, batch 8",
    "dinov2_s-f16-b1": "DINOv2 ViT-S/14 f16, 518 x 518",
    "t5_small-f32-b4": "T5-small f32, 4 x (128 + 64) tokens",
}
_DYNAMIC = {
    "minilm_dynamic-f16-b32": "MiniLM-L6 f16, free batch and length",
    "vit_b16_dynamic-f16-b8": "ViT-B/16 f16, free batch",
    "whisper_base_encoder_dynamic-f16-b1": "Whisper-base encoder f16, free batch and length",
}
TITLES = _SUITE | _UNTUNED | _DYNAMIC
SUITE, UNTUNED, DYNAMIC = tuple(_SUITE), tuple(_UNTUNED), tuple(_DYNAMIC)
TINY = ("tiny_bert-f32-b2", "tiny_bert-f16-b2", "tiny_resnet-f32-b2", "tiny_resnet-f16-b2")
GROUPS = {"suite": SUITE, "untuned": UNTUNED, "dynamic": DYNAMIC, "all": tuple(TITLES), "tiny": TINY}
OUTPUT = "out"


@dataclass(frozen=True)
class Workload:
    family: str
    precision: str
    batch: int
    folder: Path

    @staticmethod
    def parse(name: str, work: Path) -> "Workload":
        parts = re.fullmatch(r"(\w+)-(f16|f32)-b([1-9]\d*)", name)
        if not parts:
            raise ValueError(f"'{name}' is no workload: write FAMILY-f16|f32-bBATCH, such as {SUITE[0]}")
        return Workload(parts[1], parts[2], int(parts[3]), work / "models" / name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def reference(self) -> Path:
        return self.folder / "reference.npy"

    @property
    def free_axes_file(self) -> Path:
        return self.folder / "free_axes.json"

    @property
    def inputs(self) -> list[Path]:
        """One .npy file for each input, named after it."""
        return sorted(self.folder.glob("in*.npy"))


def expand(choices: list[str]) -> list[str]:
    """A choice is a group, the start of some of their members' names, or a whole name."""
    names: list[str] = []
    for choice in choices:
        started = [name for name in (*TITLES, *TINY) if name == choice or name.startswith(f"{choice}-")]
        names += GROUPS.get(choice) or started or [choice]
    return list(dict.fromkeys(names))
