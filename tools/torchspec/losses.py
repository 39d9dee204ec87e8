"""A spec's "loss"."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from torchspec.structure import Model
from torchspec.values import Options, section


def _cross_entropy(logits: Tensor, target: Tensor, **options: object) -> Tensor:
    """The classes are the last dimension, where PyTorch has them second."""
    rows = logits.reshape(-1, logits.shape[-1])
    targets = target.reshape(rows.shape) if target.is_floating_point() else target.reshape(-1)
    compute: Callable[..., Tensor] = functional.cross_entropy
    return compute(rows, targets, **options)


def _contrastive(
    first: Tensor,
    second: Tensor,
    *,
    temperature: float = 0.07,
    normalize: bool = True,
    symmetric: bool = False,
    reduction: str = "mean",
) -> Tensor:
    if normalize:
        first, second = functional.normalize(first), functional.normalize(second)
    logits = first @ second.T / temperature
    matches = torch.arange(len(logits))
    sides = [logits, logits.T] if symmetric else [logits]
    losses = [functional.cross_entropy(side, matches, reduction=reduction) for side in sides]
    return torch.stack(losses).mean()


LOSSES: dict[str, Callable[..., Tensor]] = {
    "binary_cross_entropy_with_logits": functional.binary_cross_entropy_with_logits,
    "contrastive": _contrastive,
    "cross_entropy": _cross_entropy,
    "huber": functional.huber_loss,
    "l1": functional.l1_loss,
    "mse": functional.mse_loss,
    "smooth_l1": functional.smooth_l1_loss,
}


class Objective:
    """The loss of a batch: the model's inputs, then the target unless the spec names one."""

    def __init__(self, spec: Options, model: Model) -> None:
        options = section(spec, "loss")
        self.type: str = options.pop("type")
        options.pop("negatives", None)  # PyTorch has only the full softmax
        self.needs_target = "target" not in options
        # The model's values that the loss reads; None is its output.
        self.reads: list[str | None] = [options.pop("input", None)]
        if not self.needs_target:
            self.reads.append(options.pop("target"))
        dtype = model.sample(self.reads[0]).dtype
        self._options = {
            key: torch.tensor(value, dtype=dtype) if key in ("weight", "pos_weight") else value
            for key, value in options.items()
        }
        self._loss = LOSSES[self.type]
        self._forward = model.compile_outputs(self.reads)

    def __call__(self, *batch: Tensor) -> Tensor:
        if self.needs_target:
            return self._loss(*self._forward(*batch[:-1]), batch[-1], **self._options)
        return self._loss(*self._forward(*batch), **self._options)
