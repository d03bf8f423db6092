"""Convolutional networks of well-known shapes, with seeded random weights."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d


def _layer(
    inputs: int,
    outputs: int,
    size: int = 1,
    stride: int = 1,
    groups: int = 1,
    activation: Callable[[], nn.Module] = nn.SiLU,
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class _CrossStage(nn.Module):
    """Half of the channels pass through bottlenecks, and every step's result is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.enter = _layer(inputs, outputs)
        self.steps = nn.ModuleList(
            nn.Sequential(_layer(half, half, 3), _layer(half, half, 3)) for _ in range(depth)
        )
        self.leave = _layer((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.residual else step(parts[-1]))
        joined: Tensor = self.leave(torch.cat(parts, 1))
        return joined


class _PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = _layer(channels, channels // 2)
        self.leave = _layer(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(max_pool2d(parts[-1], 5, 1, 2))
        joined: Tensor = self.leave(torch.cat(parts, 1))
        return joined


class _Head(nn.Module):
    """For each cell, a box's centre and size as parts of the image, and a score for each class."""

    _BINS, _CLASSES = 16, 80

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sides, self.scores = (
            nn.Sequential(_layer(channels, n, 3), _layer(n, n, 3), nn.Conv2d(n, n, 1))
            for n in (4 * self._BINS, self._CLASSES)
        )

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        odds = self.sides(x).view(batch, 4, self._BINS, -1).softmax(2)
        before, after = (odds * torch.arange(self._BINS)[:, None]).sum(2).chunk(2, 1)
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        cells = torch.stack([columns, rows]).flatten(1) + 0.5
        boxes = torch.cat([cells + (after - before) / 2, before + after], 1) / width
        return torch.cat([boxes, self.scores(x).flatten(2).sigmoid()], 1)


class Detector(nn.Module):
    """After YOLOv8n: a backbone, a feature pyramid in both directions, and three heads."""

    def __init__(self) -> None:
        super().__init__()

        def stage(channels: int, depth: int) -> nn.Module:
            halving = _layer(channels // 2, channels, 3, 2)
            return nn.Sequential(halving, _CrossStage(channels, channels, depth, residual=True))

        self.fine = nn.Sequential(_layer(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.middle = stage(128, 2)
        self.coarse = nn.Sequential(stage(256, 1), _PoolPyramid(256))
        self.up = nn.ModuleList([_CrossStage(384, 128), _CrossStage(192, 64)])
        self.halve = nn.ModuleList([_layer(64, 64, 3, 2), _layer(128, 128, 3, 2)])
        self.down = nn.ModuleList([_CrossStage(192, 128), _CrossStage(384, 256)])
        self.heads = nn.ModuleList(_Head(channels) for channels in (64, 128, 256))

    def forward(self, pixel_values: Tensor) -> Tensor:
        fine = self.fine(pixel_values)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.up[0](torch.cat([interpolate(coarse, scale_factor=2.0), middle], 1))
        fine = self.up[1](torch.cat([interpolate(middle, scale_factor=2.0), fine], 1))
        middle = self.down[0](torch.cat([self.halve[0](fine), middle], 1))
        coarse = self.down[1](torch.cat([self.halve[1](middle), coarse], 1))
        return torch.cat([head(x) for head, x in zip(self.heads, (fine, middle, coarse))], 2)


class UNet(nn.Module):
    """Four halvings from 32 channels, and transposed convolutions on the way back."""

    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            layers = (_layer(n, outputs, 3, activation=nn.ReLU) for n in (inputs, outputs))
            return nn.Sequential(*layers)

        widths = [32, 64, 128, 256, 512]
        self.enter = pair(3, widths[0])
        self.down = nn.ModuleList(pair(a, b) for a, b in pairwise(widths))
        self.double_size = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
        self.up = nn.ModuleList(pair(2 * n, n) for n in widths[-2::-1])
        self.classify = nn.Conv2d(widths[0], 2, 1)

    def forward(self, pixel_values: Tensor) -> Tensor:
        levels = [self.enter(pixel_values)]
        for down in self.down:
            levels.append(down(max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for double_size, up in zip(self.double_size, self.up):
            x = up(torch.cat([levels.pop(), double_size(x)], 1))
        classes: Tensor = self.classify(x)
        return classes


class _ShuffleUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.halves_size = inputs != outputs
        stride = 2 if self.halves_size else 1

        def separable(channels: int) -> nn.Module:
            depthwise = _layer(channels, channels, 3, stride, channels, nn.Identity)
            return nn.Sequential(depthwise, _layer(channels, half, activation=nn.ReLU))

        self.left = separable(inputs) if self.halves_size else nn.Identity()
        first = _layer(inputs if self.halves_size else half, half, activation=nn.ReLU)
        self.right = nn.Sequential(first, separable(half))

    def forward(self, x: Tensor) -> Tensor:
        left, right = (x, x) if self.halves_size else x.chunk(2, 1)
        joined = torch.cat([self.left(left), self.right(right)], 1)
        return torch.unflatten(joined, 1, (2, -1)).transpose(1, 2).flatten(1, 2)


class ShuffleNetV2(nn.Module):
    """At the width 1.0."""

    def __init__(self) -> None:
        super().__init__()
        layers = [_layer(3, 24, 3, 2, activation=nn.ReLU), nn.MaxPool2d(3, 2, 1)]
        for (inputs, outputs), repeats in zip(pairwise([24, 116, 232, 464]), (3, 7, 3)):
            layers.append(_ShuffleUnit(inputs, outputs))
            layers += [_ShuffleUnit(outputs, outputs) for _ in range(repeats)]
        self.features = nn.Sequential(*layers, _layer(464, 1024, activation=nn.ReLU))
        self.classify = nn.Linear(1024, 1000)

    def forward(self, pixel_values: Tensor) -> Tensor:
        classes: Tensor = self.classify(self.features(pixel_values).mean([2, 3]))
        return classes


def seeded(family: type[nn.Module], example: Tensor) -> nn.Module:
    """The network, whose batch norms have the example's statistics, so activations stay near 1."""
    torch.manual_seed(0)
    network = family()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            # With a mean of zero, deep random networks are chaotic: each layer amplifies rounding.
            nn.init.uniform_(module.weight, 0.4, 0.8)
            nn.init.uniform_(module.bias, 0.2, 0.8)
    with torch.no_grad():
        network(example)
    return network.eval()
