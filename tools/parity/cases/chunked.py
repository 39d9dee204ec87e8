"""Cross entropy over so many logits that they are made in chunks."""

from typing import Any

import torch
from torch import Tensor

from parity.case import Case, case, ids, layer
from torchspec import Options

CLASSES = 8200
IGNORED = 2
EVERYTHING: Options = {
    "weight": [0.2 + c * 7 % 11 / 4 for c in range(CLASSES)],
    "label_smoothing": 0.2,
    "ignore_index": IGNORED,
}


def _some_ignored(shape: list[int]) -> Tensor:
    return torch.randint(CLASSES, shape).masked_fill(torch.rand(shape) < 0.3, IGNORED)


def _case(name: str, head: Options, loss: Options, **train: Any) -> Case:
    """Whole batches have 535 positions, which go in chunks, and the last has too few for that."""
    return case(
        name,
        [
            layer("embedding", name="table", num_embeddings=CLASSES, embedding_dim=9),
            layer("linear", name="body", out_features=9),
            layer("linear", name="head", out_features=CLASSES, **head),
        ],
        ids(CLASSES, 107),
        target=_some_ignored,
        loss=layer("cross_entropy", **loss),
        optimizer=layer("sgd", lr=0.001 if "reduction" in loss else 0.5, momentum=0.5),
        train=train,
    )


CASES = [
    _case("trained", {}, {}),
    _case("frozen", {"bias": False}, {"ignore_index": IGNORED}, freeze=["table", "head"]),
    _case("head-only", {}, {"reduction": "sum"}, freeze=["table", "body"]),
    _case("tied", {"share": "table", "bias": False}, EVERYTHING),
    _case("accumulated", {}, EVERYTHING, accumulate=2, clip_grad_norm=0.1),
]
