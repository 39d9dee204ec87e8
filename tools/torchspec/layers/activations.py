"""Activations."""

from torch import nn

from torchspec.layers.builders import Builder, module

LAYERS: dict[str, Builder] = {
    "gelu": module(nn.GELU),
    "relu": module(nn.ReLU),
}
