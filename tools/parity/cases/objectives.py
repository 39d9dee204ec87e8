"""Cross entropy and the mean squared error, and what a loss may read."""

import torch
from torch import Tensor

from parity.case import case, floats, layer, raw
from torchspec import Options


def some_ignored(shape: list[int]) -> Tensor:
    """Every other target is 2."""
    targets = torch.randint(7, shape)
    targets.view(-1)[::2] = 2
    targets.view(-1)[1::2] |= 1
    return targets.clamp(max=6)


WEIGHTS = [0.2, 3, 1, 0.5, 2, 0.1, 4]
CROSS_ENTROPIES: dict[str, Options] = {
    "plain": {},
    "sum": {"reduction": "sum"},
    "weight": {"weight": WEIGHTS},
    "too-few-to-sample": {"negatives": 100},
    "smoothed": {"label_smoothing": 0.3},
    "ignored": {"ignore_index": 2},
    "everything": {"weight": WEIGHTS, "label_smoothing": 0.3, "ignore_index": 2},
}
HOURGLASS = [layer("linear", name="code", out_features=3), layer("linear", out_features=7)]

CASES = [
    *(
        case(
            f"cross_entropy-{name}",
            [],
            floats(7),
            loss=layer("cross_entropy", **options),
            target=some_ignored if "ignore_index" in options else None,
        )
        for name, options in CROSS_ENTROPIES.items()
    ),
    case("cross_entropy-sequence", [], floats(3, 37), loss=layer("cross_entropy")),
    case(
        "mse-sum",
        [],
        floats(3, 5),
        loss=layer("mse", reduction="sum"),
        optimizer=layer("sgd", lr=0.005),
    ),
    case("target-input", HOURGLASS, raw(7), loss=layer("mse", target="x")),
    case("target-layer", HOURGLASS, floats(7), loss=layer("mse", target="x")),
    case("input-layer", HOURGLASS, floats(7), loss=layer("mse", input="code")),
]
