"""Convolution, pooling and resizing."""

from torch import Tensor, nn

from torchspec.layers.builders import Builder, module
from torchspec.values import Options


def upsample(options: Options, _inputs: list[Tensor]) -> nn.Module:
    """nn.Upsample takes several scale factors only as a tuple."""
    arguments: Options = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    return nn.Upsample(**arguments)


LAYERS: dict[str, Builder] = {
    "adaptive_avg_pool1d": module(nn.AdaptiveAvgPool1d),
    "adaptive_avg_pool2d": module(nn.AdaptiveAvgPool2d),
    "adaptive_max_pool1d": module(nn.AdaptiveMaxPool1d),
    "adaptive_max_pool2d": module(nn.AdaptiveMaxPool2d),
    "avg_pool1d": module(nn.AvgPool1d),
    "avg_pool2d": module(nn.AvgPool2d),
    "conv1d": module(nn.Conv1d, in_channels=1),
    "conv2d": module(nn.Conv2d, in_channels=1),
    "conv_transpose1d": module(nn.ConvTranspose1d, in_channels=1),
    "conv_transpose2d": module(nn.ConvTranspose2d, in_channels=1),
    "dropout1d": module(nn.Dropout1d),
    "dropout2d": module(nn.Dropout2d),
    "max_pool1d": module(nn.MaxPool1d),
    "max_pool2d": module(nn.MaxPool2d),
    "upsample": upsample,
}
