"""Normalisation."""

from torch import nn

from torchspec.layers.builders import Builder, module

LAYERS: dict[str, Builder] = {
    "batch_norm2d": module(nn.BatchNorm2d, num_features=1),
    "layer_norm": module(nn.LayerNorm, normalized_shape=-1),
}
