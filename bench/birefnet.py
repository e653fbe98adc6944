"""BiRefNet (Zheng et al., 2024), which removes backgrounds: Swin at two scales, and a deformable decoder."""

import torch
from torch import nn
from torch.nn import functional

from .deformable import DeformableConv
from .swin import Swin


def resized(x: torch.Tensor, side: int) -> torch.Tensor:
    return functional.interpolate(x, (side, side), mode="bilinear", align_corners=True)


def stacked_patches(image: torch.Tensor, side: int) -> torch.Tensor:
    """Cut with Split, as in the published files."""
    return torch.cat([patch for column in torch.split(image, side, -1) for patch in torch.split(column, side, -2)], 1)


def activated(layer: nn.Module, channels: int) -> nn.Module:
    return nn.Sequential(layer, nn.BatchNorm2d(channels), nn.ReLU())


class DecoderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, inner: int) -> None:
        super().__init__()
        wide = 4 * inner
        self.narrow = activated(nn.Conv2d(inputs, inner, 3, padding=1), inner)
        self.branches = nn.ModuleList(activated(DeformableConv(inner, wide, k), wide) for k in (1, 1, 3, 7))
        self.overall = nn.Sequential(nn.AdaptiveAvgPool2d(1), activated(nn.Conv2d(inner, wide, 1, bias=False), wide))
        self.mix = activated(nn.Conv2d(5 * wide, inner, 1, bias=False), inner)
        self.widen = nn.Sequential(nn.Conv2d(inner, outputs, 3, padding=1), nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor, side: int) -> torch.Tensor:
        x = self.narrow(x)
        parts = [*(branch(x) for branch in self.branches), resized(self.overall(x), side)]
        result: torch.Tensor = self.widen(self.mix(torch.cat(parts, 1)))
        return result


class BiRefNet(nn.Module):
    def __init__(self, side: int, channels: int, depths: tuple[int, ...], window: int, inner: int = 64) -> None:
        super().__init__()
        self.side, self.backbone = side, Swin(channels, depths, window)
        widths = [channels * factor for factor in (16, 8, 4, 2, 1)]  # Coarsest first.
        hints = [widths[max(level - 1, 0)] // 8 for level in range(5)]
        self.squeeze = DecoderBlock(sum(widths[:4]), widths[0], inner)
        self.from_patches = nn.ModuleList(
            nn.Sequential(nn.Conv2d(3 * grid * grid, inner, 3, padding=1), nn.Conv2d(inner, hint, 3, padding=1))
            for grid, hint in zip((32, 16, 8, 4, 1), hints, strict=True)
        )
        self.blocks = nn.ModuleList(DecoderBlock(widths[i] + hints[i], widths[i + 1], inner) for i in range(4))
        self.laterals = nn.ModuleList(nn.Conv2d(width, width, 1) for width in widths[1:4])
        self.gates = nn.ModuleList(
            nn.Sequential(activated(nn.Conv2d(width, 16, 3, padding=1), 16), nn.Conv2d(16, 1, 1), nn.Sigmoid())
            for width in widths[1:4]
        )
        self.head = nn.Conv2d(widths[4] + hints[4], 1, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        sides = [self.side // grid for grid in (32, 16, 8, 4, 1)]
        fine = self.backbone(image, self.side)[::-1]
        coarse = self.backbone(resized(image, self.side // 2), self.side // 2)[::-1]
        maps = [torch.cat([fine[i], resized(coarse[i], sides[i])], 1) for i in range(4)]
        x = self.squeeze(torch.cat([*(resized(other, sides[0]) for other in maps[:0:-1]), maps[0]], 1), sides[0])
        for level, side in enumerate(sides):
            x = torch.cat([x, self.from_patches[level](resized(stacked_patches(image, side), side))], 1)
            if level < 4:
                x = self.blocks[level](x, side)
                x = resized(x * self.gates[level](x) if level < 3 else x, sides[level + 1])
            if level < 3:
                x = x + self.laterals[level](maps[level + 1])
        logits: torch.Tensor = self.head(x)
        return logits
