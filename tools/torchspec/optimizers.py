"""A spec's "optimizer"."""

import inspect
from collections.abc import Callable
from fnmatch import fnmatchcase

from torch import nn, optim

from torchspec.values import Options, section

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "rmsprop": optim.RMSprop,
    "sgd": optim.SGD,
}


def matches(name: str, glob: str) -> bool:
    """Whether a glob covers a parameter's full name or a dotted prefix of it."""
    return fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}.*")


def build_optimizer(spec: Options, model: nn.Module, *, fused: bool = False) -> optim.Optimizer:
    """`fused` asks for PyTorch's one-pass update, where the optimizer has one."""
    options = section(spec, "optimizer")
    make = OPTIMIZERS[options.pop("type")]
    if fused and "fused" in inspect.signature(make).parameters:
        options["fused"] = True
    listed: list[Options] = [*options.pop("groups", []), {"match": "*"}]
    groups: list[Options] = [{**group, "params": []} for group in listed]
    for name, parameter in model.named_parameters():
        first = next(group for group in groups if matches(name, group["match"]))
        first["params"].append(parameter)
    return make([group for group in groups if group["params"]], **options)
