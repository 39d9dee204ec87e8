"""PyTorch's results, and how far from them float32 may land."""

from typing import NamedTuple

import torch
from torch import Tensor

from parity.problem import Problem, Tensors
from torchspec import Model, Objective
from torchspec.optimizers import freeze
from torchspec.training import batches_of, train

EPSILON = torch.finfo(torch.float32).eps
FLOAT32_RUNS = 3
# A tensor may be off by this many times PyTorch's own float32 error in it, which is taken to be
# at least one epsilon of its largest element.
ALLOWANCE = 16


class Reference(NamedTuple):
    values: Tensors  # from float64
    tolerances: dict[str, float]
    trains: bool  # false where training draws random numbers, so that only inference compares


def largest(tensor: Tensor) -> float:
    return tensor.abs().max().item() if tensor.numel() else 0.0


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _run(problem: Problem, weights: Tensors, dtype: torch.dtype) -> Tensors:
    spec = problem.spec
    data = [_cast(tensor, dtype) for tensor in problem.data.values()]
    model = Model(spec, dtype)
    freeze(spec, model)
    model.load_state_dict(weights, strict=True)
    with torch.no_grad():
        outputs = [model.eval()(*batch[: len(spec["inputs"])]) for batch in batches_of(spec, data)]
    results = {"output": torch.cat(outputs)}

    generator = torch.get_rng_state()
    loss = Objective(spec, model.train())(*batches_of(spec, data)[0])
    if not torch.equal(generator, torch.get_rng_state()):
        return results
    loss.backward()  # type: ignore[no-untyped-call]
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            results[f"gradient/{name}"] = parameter.grad.to_dense().clone()

    model.zero_grad()
    model.load_state_dict(weights, strict=True)
    run = train(spec, model, data)
    results["losses"] = torch.tensor(run.losses, dtype=torch.float64)
    results["rates"] = torch.tensor(run.rates, dtype=torch.float64)
    results |= {f"trained/{name}": value for name, value in model.state_dict().items()}
    return results | {f"optimizer/{name}": value for name, value in run.optimizer_state.items()}


def _jostled(weights: Tensors) -> Tensors:
    """Each weight moved by a rounding at most, so that a run's errors fall another way."""
    return {
        name: value * (1 + EPSILON * torch.randint_like(value, -1, 2))
        if value.is_floating_point()
        else value
        for name, value in weights.items()
    }


def _scale(name: str, values: Tensors) -> float:
    """A tensor's largest element. What cancels to 0, like the gradient of a bias before a batch
    norm, is left with the rounding of its terms, so it takes the largest of its kind."""
    kind = name.partition("/")[0]
    own = largest(values[name])
    if own > EPSILON:
        return own
    of_kind = max(largest(value) for key, value in values.items() if key.startswith(kind))
    return own if own > EPSILON * of_kind else of_kind


def compute_reference(problem: Problem) -> Reference:
    values = _run(problem, problem.weights, torch.float64)
    starts = [problem.weights, *(_jostled(problem.weights) for _ in range(FLOAT32_RUNS - 1))]
    singles = [_run(problem, weights, torch.float32) for weights in starts]
    tolerances = {}
    for name, value in values.items():
        errors = [largest(single[name].double() - value) for single in singles]
        error = max(*errors, EPSILON * _scale(name, values))
        tolerances[name] = ALLOWANCE * error if value.is_floating_point() else 0.0
    return Reference(values, tolerances, trains="losses" in values)
