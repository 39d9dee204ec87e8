"""Layers that are torch functions."""

import torch

from torchspec.layers.builders import Builder, function

LAYERS: dict[str, Builder] = {
    "add": function(torch.add),
    "select": function(torch.select),
}
