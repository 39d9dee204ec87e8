"""The registry of layer types. A family is a module with a LAYERS table, listed here."""

from torch import Tensor, nn

from torchspec.layers import (
    activations,
    attention,
    convolution,
    dense,
    functions,
    normalisation,
    recurrent,
    sequence,
)
from torchspec.layers.builders import Builder
from torchspec.values import Options

FAMILIES = [
    activations.LAYERS,
    attention.LAYERS,
    convolution.LAYERS,
    dense.LAYERS,
    functions.LAYERS,
    normalisation.LAYERS,
    recurrent.LAYERS,
    sequence.LAYERS,
]
LAYERS: dict[str, Builder] = {name: build for family in FAMILIES for name, build in family.items()}


def build_layer(kind: str, options: Options, inputs: list[Tensor]) -> nn.Module:
    """The module for one layer, given samples of its inputs."""
    if kind not in LAYERS:
        raise ValueError(f'no PyTorch builder for layer type "{kind}"')
    return LAYERS[kind](options, inputs)
