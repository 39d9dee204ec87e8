"""Convolutions wide enough for Winograd's method, on images where many sums are exactly 0."""

import torch
from torch import Tensor

from parity.case import Case, Maker, case, layer, raw
from torchspec import Options

OPTIMIZERS: dict[str, Options] = {
    "sgd": {"type": "sgd", "lr": 0.05, "momentum": 0.5},
    "adam": {"type": "adam", "lr": 0.001},
}
LAYERS = [
    layer("conv2d", name="first", out_channels=16, kernel_size=3, padding=1),
    layer("relu"),
    layer("conv2d", name="second", out_channels=20, kernel_size=3, padding=1),
    layer("relu"),
    layer("max_pool2d", kernel_size=2),
    layer("flatten"),
    layer("linear", out_features=3),
]
# On a black ground, biases of 0 put exact zeros before each ReLU, and others tie the maxima.
BIASES: dict[str, dict[str, Maker]] = {
    "zeros": {"first.bias": torch.zeros, "second.bias": torch.zeros},
    "ties": {},
}


def _on_black(shape: list[int]) -> Tensor:
    images = torch.zeros(shape)
    for image in images:
        top, left = torch.randint(8, [2]).tolist()
        image[:, top : top + 6, left : left + 6].uniform_()
    return images


def _case(biases: str, optimizer: str, batch: int) -> Case:
    return case(
        f"{biases}-{optimizer}-{batch}",
        LAYERS,
        raw(1, 14, 14, make=_on_black),
        rows=4 * batch,
        weights=BIASES[biases],
        optimizer=OPTIMIZERS[optimizer],
        train={"batch_size": batch},
    )


CASES = [
    _case(biases, optimizer, batch)
    for biases in BIASES
    for optimizer in OPTIMIZERS
    for batch in (2, 5, 6, 9)
]
