"""What a check works with, and what it gives back."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy
import torch

from parity.problem import Tensors
from parity.program import call
from torchspec import Options

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str


def compare(what: str, ours: torch.Tensor, theirs: torch.Tensor) -> Finding:
    """By the largest absolute difference."""
    if ours.shape != theirs.shape:
        return Finding(False, f"{what}: shape {list(ours.shape)}, not {list(theirs.shape)}")
    difference = float((ours - theirs).abs().max())
    return Finding(difference <= TOLERANCE, f"{what}: within {difference:.1e}")


@dataclass(frozen=True)
class Rig:
    """ttrain, run in an empty folder of the check's own."""

    ttrain: Path
    folder: Path
    fashion_mnist: Path

    def run(self, *arguments: str | Path) -> list[Options]:
        """Returns the JSON events."""
        lines = call(self.ttrain, *arguments, "--json", folder=self.folder)
        return [json.loads(line) for line in lines.splitlines()]

    def save(self, data: Tensors) -> str:
        """Returns the option that names the file."""
        arrays: Options = {name: tensor.numpy() for name, tensor in data.items()}
        numpy.savez(self.folder / "data.npz", **arrays)
        return "--data=data.npz"

    def predict(self, data: Tensors, *model: str | Path) -> torch.Tensor:
        self.run("predict", *model, self.save(data), "--out=output.npy")
        return torch.from_numpy(numpy.load(self.folder / "output.npy"))

    def train(self, data: Tensors, *arguments: str | Path) -> torch.Tensor:
        """Takes the rows in order, and writes run.ttrain. Returns each step's loss."""
        events = self.run("train", *arguments, self.save(data), "--no-shuffle", "--out=run.ttrain")
        return torch.tensor([event["loss"] for event in events if event["event"] == "step"])


Check = Callable[[Rig], Iterable[Finding]]
