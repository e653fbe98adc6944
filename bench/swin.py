"""Swin as a backbone for dense prediction: it pads each stage to whole windows, and makes its masks as it runs."""

import itertools

import torch
from torch import nn
from torch.nn import functional


def to_windows(x: torch.Tensor, window: int) -> torch.Tensor:
    _, height, width, channels = x.shape
    tiles = x.view(-1, height // window, window, width // window, window, channels).transpose(2, 3)
    return tiles.reshape(-1, window * window, channels)


def from_windows(x: torch.Tensor, window: int, height: int, width: int) -> torch.Tensor:
    tiles = x.view(-1, height // window, width // window, window, window, x.shape[-1]).transpose(2, 3)
    return tiles.reshape(-1, height, width, x.shape[-1])


def shift_mask(like: torch.Tensor, side: int, window: int) -> torch.Tensor:
    """Keeps apart the pixels that a cyclic shift brings together. Each assignment is exported as a ScatterND."""
    zones = torch.zeros(1, side, side, 1, device=like.device, dtype=like.dtype)
    bands = slice(0, -window), slice(-window, -(window // 2)), slice(-(window // 2), None)
    for number, (rows, columns) in enumerate(itertools.product(bands, bands)):
        zones[:, rows, columns] = number
    zones = to_windows(zones, window).transpose(1, 2)
    apart = zones - zones.transpose(1, 2)
    return apart.masked_fill(apart != 0, -100).masked_fill(apart == 0, 0)


class Block(nn.Module):
    pairs: torch.Tensor

    def __init__(self, channels: int, window: int, shift: int) -> None:
        super().__init__()
        self.window, self.shift, self.heads = window, shift, channels // 32
        self.norm, self.qkv = nn.LayerNorm(channels), nn.Linear(channels, 3 * channels)
        self.merge = nn.Linear(channels, channels)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, 4 * channels), nn.GELU(), nn.Linear(4 * channels, channels)
        )
        self.by_distance = nn.Parameter(torch.zeros((2 * window - 1) ** 2, self.heads))
        place = torch.arange(window * window)
        place = place // window * (2 * window - 1) + place % window
        self.register_buffer("pairs", place[:, None] - place + 2 * window * (window - 1))

    def attend(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        tokens = self.window**2
        q, k, v = self.qkv(x).view(-1, tokens, 3, self.heads, 32).permute(2, 0, 3, 1, 4).unbind()
        scores = (q * 32**-0.5) @ k.transpose(-2, -1) + self.by_distance[self.pairs].permute(2, 0, 1)
        if self.shift:
            scores = scores.view(-1, mask.shape[0], self.heads, tokens, tokens) + mask[:, None]
            scores = scores.view(-1, self.heads, tokens, tokens)
        merged: torch.Tensor = self.merge((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))
        return merged

    def forward(self, x: torch.Tensor, mask: torch.Tensor, side: int) -> torch.Tensor:
        spare = -side % self.window
        y = functional.pad(self.norm(x).view(-1, side, side, x.shape[-1]), (0, 0, 0, spare, 0, spare))
        if self.shift:
            y = y.roll((-self.shift, -self.shift), (1, 2))
        y = from_windows(self.attend(to_windows(y, self.window), mask), self.window, side + spare, side + spare)
        if self.shift:
            y = y.roll((self.shift, self.shift), (1, 2))
        x = x + y[:, :side, :side].flatten(1, 2)
        result: torch.Tensor = x + self.mlp(x)
        return result


class Stage(nn.Module):
    def __init__(self, channels: int, depth: int, window: int, halves: bool) -> None:
        super().__init__()
        self.window, self.norm = window, nn.LayerNorm(channels)
        self.halve = nn.Sequential(nn.LayerNorm(2 * channels), nn.Linear(2 * channels, channels)) if halves else None
        self.blocks = nn.ModuleList(Block(channels, window, i % 2 * (window // 2)) for i in range(depth))

    def forward(self, x: torch.Tensor, side: int) -> torch.Tensor:
        if self.halve:
            x = x.view(-1, 2 * side, 2 * side, x.shape[-1])
            corners = [x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
            x = self.halve(torch.cat(corners, -1).flatten(1, 2))
        mask = shift_mask(x, side + -side % self.window, self.window)
        for block in self.blocks:
            x = block(x, mask, side)
        return x


class Swin(nn.Module):
    """Gives four feature maps of a square image, from a quarter of its side down."""

    def __init__(self, channels: int, depths: tuple[int, ...], window: int) -> None:
        super().__init__()
        self.embed, self.norm = nn.Conv2d(3, channels, 4, 4), nn.LayerNorm(channels)
        self.stages = nn.ModuleList(Stage(channels << i, depth, window, i > 0) for i, depth in enumerate(depths))

    def forward(self, image: torch.Tensor, side: int) -> list[torch.Tensor]:
        x = self.norm(self.embed(image).flatten(2).transpose(1, 2))
        maps = []
        for i, stage in enumerate(self.stages):
            length = side // 4 >> i
            x = stage(x, length)
            maps.append(stage.get_submodule("norm")(x).view(-1, length, length, x.shape[-1]).permute(0, 3, 1, 2))
        return maps
