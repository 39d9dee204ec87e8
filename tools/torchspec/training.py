"""A spec's training run."""

from itertools import cycle, islice
from typing import NamedTuple

from torch import Tensor

from torchspec.losses import Objective
from torchspec.optimizers import build_optimizer
from torchspec.structure import Model
from torchspec.values import Options, section


class Run(NamedTuple):
    losses: list[float]  # of each step, before its update
    rates: list[float]
    optimizer_state: dict[str, Tensor]  # as "<parameter>.<key>"


def batches_of(spec: Options, data: list[Tensor]) -> list[tuple[Tensor, ...]]:
    """One epoch, in order. `data` holds all rows of each of the objective's arguments."""
    size = section(spec, "train")["batch_size"]
    return list(zip(*(tensor.split(size) for tensor in data), strict=True))


def train(spec: Options, model: Model, data: list[Tensor]) -> Run:
    """Takes the spec's train.steps, without shuffling."""
    objective = Objective(spec, model)
    optimizer = build_optimizer(spec, model)
    losses, rates = [], []
    model.train()
    for batch in islice(cycle(batches_of(spec, data)), section(spec, "train")["steps"]):
        optimizer.zero_grad()
        loss = objective(*batch)
        loss.backward()  # type: ignore[no-untyped-call]
        losses.append(loss.item())
        rates.append(optimizer.param_groups[-1]["lr"])
        optimizer.step()
    state = {
        f"{name}.{key}": value
        for name, parameter in model.named_parameters()
        for key, value in optimizer.state[parameter].items()
        if key != "step" and value is not None
    }
    return Run(losses, rates, state)
