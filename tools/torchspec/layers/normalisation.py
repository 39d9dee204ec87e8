"""Normalisation."""

from torch import nn

from torchspec.layers.builders import Builder, module

LAYERS: dict[str, Builder] = {
    "batch_norm1d": module(nn.BatchNorm1d, num_features=1),
    "batch_norm2d": module(nn.BatchNorm2d, num_features=1),
    "group_norm": module(nn.GroupNorm, num_channels=1),
    "layer_norm": module(nn.LayerNorm, normalized_shape=-1),
    "rms_norm": module(nn.RMSNorm, normalized_shape=-1),
}
