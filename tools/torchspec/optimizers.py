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


def matches(name: str, globs: str | list[str]) -> bool:
    """Whether a glob covers a parameter's full name or a dotted prefix of it."""
    listed = [globs] if isinstance(globs, str) else globs
    return any(fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}.*") for glob in listed)


def freeze(spec: Options, model: nn.Module) -> None:
    """Applies train.train_only and train.freeze. A frozen batch norm stays in evaluation mode."""
    train = section(spec, "train")

    def trains(name: str) -> bool:
        chosen = matches(name, train.get("train_only") or "*")
        return chosen and not matches(name, train.get("freeze", []))

    for name, parameter in model.named_parameters():
        parameter.requires_grad_(trains(name))
    for name, layer in model.named_modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            deciding = "weight" if layer.affine else "running_mean"
            if not trains(f"{name}.{deciding}"):
                layer.register_forward_pre_hook(lambda norm, _inputs: norm.eval() and None)


def _scale_rate(group: Options, rate: float) -> Options:
    return {**group, "lr": group.get("lr", rate) * group.get("lr_scale", 1)}


def _groups(listed: list[Options], parameters: dict[str, nn.Parameter]) -> list[Options]:
    """The last group has the optimizer's own options, and is there even if it is empty."""
    groups: list[Options] = [{**group, "params": []} for group in [*listed, {"match": "*"}]]
    for name, parameter in parameters.items():
        next(group for group in groups if matches(name, group["match"]))["params"].append(parameter)
    return groups


def build_optimizers(
    spec: Options, model: nn.Module, *, fused: bool = False
) -> list[optim.Optimizer]:
    """The spec's optimizer, and beside Adam a SparseAdam for gradients that are now sparse.

    `fused` asks for PyTorch's one-pass update, where the optimizer has one.
    """
    options = section(spec, "optimizer")
    make = OPTIMIZERS[options.pop("type")]
    rate = options.get("lr", inspect.signature(make).parameters["lr"].default)
    listed = [_scale_rate(group, rate) for group in options.pop("groups", [])]
    dense = {name: value for name, value in model.named_parameters() if value.requires_grad}
    sparse = {
        name: dense.pop(name)
        for name, value in list(dense.items())
        if make is optim.Adam and value.grad is not None and value.grad.is_sparse
    }
    beside = [optim.SparseAdam(_groups(listed, sparse), **options)] if sparse else []
    if fused and "fused" in inspect.signature(make).parameters:
        options["fused"] = True
    return [make(_groups(listed, dense), **options), *beside]
