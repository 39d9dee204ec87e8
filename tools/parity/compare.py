"""Runs a case on both sides and compares them."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from parity.case import Case
from parity.problem import Tensors, pose
from parity.program import Program
from parity.reference import Reference, compute_reference, largest
from torchspec import Model, Options

# The chance that a tensor drawn from the right distribution is taken for a wrong one.
FALSE_ALARM = 1e-7


@dataclass
class Verdict:
    faults: list[str] = field(default_factory=list)
    tensors: int = 0
    worst: float = 0  # error, as a share of the tolerance
    worst_name: str = "nothing"
    worst_error: float = 0

    def compare(self, results: Tensors, reference: Reference) -> None:
        for name, expected in reference.values.items():
            self.tensors += 1
            if name not in results:
                self.faults.append(f"{name}: missing")
            elif results[name].shape != expected.shape:
                self.faults.append(f"{name}: {[*results[name].shape]}, not {[*expected.shape]}")
            else:
                error = largest(results[name].double() - expected)
                self._judge(name, error, reference.tolerances[name], largest(expected))

    def _judge(self, name: str, error: float, tolerance: float, scale: float) -> None:
        if not error <= tolerance < math.inf:
            self.faults.append(
                f"{name}: off by {error:.2e}, of {tolerance:.2e} allowed, in values to {scale:.2e}"
            )
        elif error > self.worst * tolerance:
            self.worst, self.worst_name, self.worst_error = error / tolerance, name, error


def _same_distribution(ours: Tensor, theirs: Tensor) -> bool:
    """Equal where PyTorch's is a constant, and else the Kolmogorov-Smirnov test."""
    ours, theirs = ours.flatten().sort().values, theirs.flatten().sort().values
    if len(theirs) > 1 and theirs[0] == theirs[-1]:
        return torch.equal(ours, theirs)
    both = torch.cat([ours, theirs])
    below = [torch.searchsorted(sample, both, right=True) for sample in (ours, theirs)]
    return largest(below[0] - below[1]) <= math.sqrt(len(ours) * math.log(2 / FALSE_ALARM))


def _initial_faults(spec: Options, ours: Tensors) -> list[str]:
    model = Model(spec)
    theirs = {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(ours, strict=True)
    return [
        f"initial/{name}: not PyTorch's type and distribution"
        for name, value in theirs.items()
        if ours[name].dtype != value.dtype or not _same_distribution(ours[name], value)
    ]


def run_case(case: Case, ttrain: Path) -> Verdict:
    problem = pose(case)
    reference = compute_reference(problem)
    with TemporaryDirectory(prefix="parity-") as folder:
        program = Program(ttrain, problem, Path(folder))
        verdict = Verdict(_initial_faults(problem.spec, program.initial_weights()))
        results = program.inference() | program.training()
        if reference.trains:
            results |= program.gradients()
    verdict.compare(results, reference)
    return verdict
