"""Convolution and pooling."""

from torch import nn

from torchspec.layers.builders import Builder, module

LAYERS: dict[str, Builder] = {
    "adaptive_avg_pool2d": module(nn.AdaptiveAvgPool2d),
    "avg_pool2d": module(nn.AvgPool2d),
    "conv2d": module(nn.Conv2d, in_channels=1),
    "max_pool2d": module(nn.MaxPool2d),
}
