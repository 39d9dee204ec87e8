"""What a case is, and the helpers that make one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from torchspec import Options

# From a shape to random values. PyTorch's generator is seeded by the case's name beforehand.
Maker = Callable[[list[int]], Tensor]


@dataclass(frozen=True)
class Case:
    """A spec with train.batch_size and train.steps, and how to make what it is run on."""

    name: str
    spec: Options
    rows: int
    # By an input's name, or "y" for the target. The rest get values that suit the spec.
    data: dict[str, Maker] = field(default_factory=dict)
    # Starting values by state_dict key. The rest are PyTorch's, with noise on what is constant.
    weights: dict[str, Maker] = field(default_factory=dict)


@dataclass(frozen=True)
class Input:
    shape: list[int]  # without the batch
    make: Maker = torch.randn
    dtype: str = "float32"
    # Whether a linear layer goes in front, whose gradient shows that of the input.
    front: bool = False
    front_weights: dict[str, Maker] = field(default_factory=dict)


def uniform(low: float, high: float) -> Maker:
    return lambda shape: torch.empty(shape).uniform_(low, high)


def floats(*shape: int) -> Input:
    """Normal values, through a linear layer."""
    return Input([*shape], front=True)


def positive(*shape: int) -> Input:
    """Values well above 0, through a linear layer that keeps them so."""
    weights = {"weight": uniform(0, 2 / shape[-1]), "bias": uniform(1, 2)}
    return Input([*shape], uniform(0.2, 2), front=True, front_weights=weights)


def raw(*shape: int, make: Maker = torch.randn) -> Input:
    """Values that reach the layers as they are."""
    return Input([*shape], make)


def ids(limit: int, *shape: int) -> Input:
    return Input([*shape], lambda full: torch.randint(limit, full), "int64")


def mask(length: int, padded: Literal["right", "left"] = "right", dtype: str = "float32") -> Input:
    """1 at the real positions of sequences that have 1 to `length` of them."""

    def make(shape: list[int]) -> Tensor:
        real = torch.arange(length) < torch.randint(1, length + 1, [shape[0], 1])
        return (real if padded == "right" else real.flip(1)).to(getattr(torch, dtype))

    return Input([length], make, dtype)


def layer(kind: str, /, **options: Any) -> Options:
    return {"type": kind, **options}


def case(
    name: str,
    layers: list[Options],
    inputs: Input | dict[str, Input],
    *,
    rows: int = 13,
    target: Maker | None = None,
    weights: dict[str, Maker] | None = None,
    **sections: Any,
) -> Case:
    """Four steps of SGD on the mean squared error, in batches of 5, 5, 3 and 5 rows.

    A lone input is named "x". `sections` replace the spec's (loss, optimizer, blocks and so on),
    except that `train` is merged. An input with a layer in front is "<name>_data" in the spec, and
    that layer takes its name. Unnamed layers are numbered after those.
    """
    named = inputs if isinstance(inputs, dict) else {"x": inputs}
    sources = {key: f"{key}_data" if given.front else key for key, given in named.items()}
    # Reversed, so that the first of `layers` follows the first input's.
    fronts = [
        layer("linear", name=key, inputs=[sources[key]], out_features=given.shape[-1])
        for key, given in reversed(named.items())
        if given.front
    ]
    first = next(iter(named))
    if fronts and layers and not named[first].front:
        layers = [{"inputs": [first], **layers[0]}, *layers[1:]]
    spec = {
        "format": 1,
        "inputs": {
            sources[key]: {"shape": given.shape, "dtype": given.dtype}
            for key, given in named.items()
        },
        "layers": fronts + layers,
        "loss": {"type": "mse"},
        "optimizer": {"type": "sgd", "lr": 0.05, "momentum": 0.5},
        **sections,
        "train": {"batch_size": 5, "steps": 4, **sections.get("train", {})},
    }
    data = {sources[key]: given.make for key, given in named.items()}
    front_weights = {
        f"{key}.{part}": make
        for key, given in named.items()
        for part, make in given.front_weights.items()
    }
    return Case(
        name, spec, rows, data | ({"y": target} if target else {}), front_weights | (weights or {})
    )
