"""Names the workloads, and the files that an exported one consists of."""

import re
from dataclasses import dataclass
from pathlib import Path

SUITE = (
    "minilm-f32-b1",
    "minilm-f16-b32",
    "resnet50-f32-b1",
    "resnet50-f16-b16",
    "vit_b16-f16-b8",
    "whisper_base_encoder-f32-b1",
    "whisper_base_encoder-f16-b1",
    "swin_t_1024-f16-b1",
    "sd15_unet-f16-b2",
    "sd15_vae-f16-b1",
    "depthpro-f16-b1",
    "minilm_dynamic-f32-b1",
)
TINY = ("tiny_bert-f32-b2", "tiny_bert-f16-b2", "tiny_resnet-f32-b2", "tiny_resnet-f16-b2")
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
    def inputs(self) -> list[Path]:
        """One .npy file for each input, named after it."""
        return sorted(self.folder.glob("in*.npy"))


def expand(choices: list[str]) -> list[str]:
    """A choice is "suite", "tiny", the start of some of their members' names, or a whole name."""
    names: list[str] = []
    for choice in choices:
        started = [name for name in SUITE + TINY if name == choice or name.startswith(f"{choice}-")]
        names += {"suite": SUITE, "tiny": TINY}.get(choice) or started or [choice]
    return list(dict.fromkeys(names))
