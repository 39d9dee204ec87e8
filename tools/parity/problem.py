"""A case made concrete: the data and starting weights that both sides get."""

import zlib
from typing import NamedTuple

import torch
from torch import Tensor

from parity.case import Case
from torchspec import Model, Objective, Options, synthetic_batch
from torchspec.values import section

# Tensors by name. Results are named "output", "gradient/fc.weight" and so on.
Tensors = dict[str, Tensor]


class Problem(NamedTuple):
    spec: Options
    data: Tensors  # the inputs in the spec's order, then "y" if the loss needs it
    weights: Tensors


def _unlike_its_neighbours(tensor: Tensor) -> Tensor:
    """Scales of all 1 and biases of all 0 would hide a factor or a term that is left out."""
    if tensor.is_floating_point() and tensor.min() == tensor.max():
        return tensor + torch.empty_like(tensor).uniform_(-0.4, 0.4)
    return tensor.clone()


def pose(case: Case) -> Problem:
    torch.manual_seed(zlib.crc32(case.name.encode()))
    spec = case.spec | {"train": case.spec["train"] | {"shuffle": False}}
    model = Model(spec)
    whole = spec | {"train": {"batch_size": case.rows}}
    suitable = synthetic_batch(whole, model, Objective(spec, model))
    data = dict(zip([*section(spec, "inputs"), "y"], suitable, strict=False))
    weights = {key: _unlike_its_neighbours(value) for key, value in model.state_dict().items()}
    for tensors, makers in ((data, case.data), (weights, case.weights)):
        for key, make in makers.items():
            tensors[key] = make([*tensors[key].shape]).contiguous()
    return Problem(spec, data, weights)
