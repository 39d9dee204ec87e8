"""A spec's training run."""

from itertools import cycle, islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchspec.losses import Objective
from torchspec.optimizers import build_optimizers
from torchspec.schedules import build_schedule
from torchspec.structure import Model
from torchspec.values import Options, section


class Run(NamedTuple):
    losses: list[float]  # of each step, before its update
    rates: list[float]
    optimizer_state: dict[str, Tensor]  # as "<parameter>.<key>"


def batches_of(spec: Options, data: list[Tensor]) -> list[tuple[Tensor, ...]]:
    """One epoch, in order. `data` holds all rows of each of the objective's arguments.

    Accumulation is checked against what it stands for, which is one large batch.
    """
    settings = section(spec, "train")
    size = settings["batch_size"] * settings.get("accumulate", 1)
    return list(zip(*(torch.split(tensor, size) for tensor in data), strict=True))


def _clip(model: Model, max_norm: float) -> None:
    """clip_grad_norm_, which cannot measure a sparse gradient itself."""
    gradients = [value.grad for value in model.parameters() if value.grad is not None]
    norm = nn.utils.get_total_norm([gradient.to_dense() for gradient in gradients])
    nn.utils.clip_grads_with_norm_(model.parameters(), max_norm, norm)


def train(spec: Options, model: Model, data: list[Tensor]) -> Run:
    """Takes the spec's train.steps, without shuffling."""
    settings = section(spec, "train")
    objective = Objective(spec, model)
    losses, rates = [], []
    optimizers, schedules = [], []
    model.train()
    for step, batch in enumerate(islice(cycle(batches_of(spec, data)), settings["steps"])):
        model.zero_grad()
        loss = objective(*batch)
        loss.backward()  # type: ignore[no-untyped-call]
        if step == 0:  # only now is it known which gradients are sparse
            optimizers = build_optimizers(spec, model)
            schedules = [build_schedule(spec, each, settings["steps"]) for each in optimizers]
        if "clip_grad_norm" in settings:
            _clip(model, settings["clip_grad_norm"])
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            schedule(step)
            optimizer.step()
        losses.append(loss.item())
        rates.append(optimizers[0].param_groups[-1]["lr"])
    state = {
        f"{name}.{key}": value.to_dense()
        for name, parameter in model.named_parameters()
        for optimizer in optimizers
        for key, value in optimizer.state.get(parameter, {}).items()
        if key != "step" and value is not None
    }
    return Run(losses, rates, state)
