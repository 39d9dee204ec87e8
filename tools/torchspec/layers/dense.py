"""Linear layers, and what goes between them."""

from torch import nn

from torchspec.layers.builders import Builder, module

LAYERS: dict[str, Builder] = {
    "dropout": module(nn.Dropout),
    "flatten": module(nn.Flatten),
    "linear": module(nn.Linear, in_features=-1),
}
