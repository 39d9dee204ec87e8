"""ttrain's results, through its command line alone."""

import json
import subprocess
import zipfile
from pathlib import Path

import numpy
import safetensors.torch
import torch

from parity.problem import Problem, Tensors
from torchspec import Options

GRADIENT_KEY = ".momentum_buffer"


class ProgramError(Exception):
    """ttrain refused or crashed."""


def call(ttrain: Path, *arguments: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(
        [ttrain, *arguments], cwd=folder, capture_output=True, text=True, timeout=600, check=False
    )
    if done.returncode != 0:
        raise ProgramError(f"{arguments[0]} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def gradient_spec(spec: Options) -> Options:
    """One step of SGD with momentum, which leaves each gradient in the optimizer's state."""
    return {key: value for key, value in spec.items() if key != "schedule"} | {
        "optimizer": {"type": "sgd", "lr": 0, "momentum": 0.5},
        "train": {key: value for key, value in spec["train"].items() if key != "clip_grad_norm"}
        | {"steps": 1},
    }


class Program:
    """Runs one problem in a folder of its own."""

    def __init__(self, ttrain: Path, problem: Problem, folder: Path) -> None:
        self.ttrain, self.spec, self.folder = ttrain, problem.spec, folder
        arrays: Options = {name: tensor.numpy() for name, tensor in problem.data.items()}
        numpy.savez(folder / "data.npz", **arrays)
        safetensors.torch.save_file(problem.weights, folder / "start.safetensors")

    def _call(self, *arguments: str) -> str:
        return call(
            self.ttrain, *arguments, "--data", "data.npz", "--threads", "1", folder=self.folder
        )

    def _train(self, run: str, spec: Options, *options: str) -> list[Options]:
        """Returns the step events."""
        (self.folder / f"{run}.json").write_text(json.dumps(spec))
        lines = self._call("train", f"{run}.json", f"--out={run}.ttrain", "--json", *options)
        return [event for event in map(json.loads, lines.splitlines()) if event["event"] == "step"]

    def _member(self, run: str, member: str) -> Tensors:
        with zipfile.ZipFile(self.folder / f"{run}.ttrain") as archive:
            return safetensors.torch.load(archive.read(f"{member}.safetensors"))

    def initial_weights(self) -> Tensors:
        self._train("initial", self.spec, "--steps=0")
        return self._member("initial", "weights")

    def inference(self) -> Tensors:
        self._train("start", self.spec, "--steps=0", "--init=start.safetensors")
        self._call("predict", "start.ttrain", "--out=output.npy")
        return {"output": torch.from_numpy(numpy.load(self.folder / "output.npy"))}

    def gradients(self) -> Tensors:
        self._train("gradient", gradient_spec(self.spec), "--init=start.safetensors")
        return {
            f"gradient/{name.removesuffix(GRADIENT_KEY)}": value
            for name, value in self._member("gradient", "optimizer").items()
            if name.endswith(GRADIENT_KEY)
        }

    def training(self) -> Tensors:
        steps = self._train("trained", self.spec, "--init=start.safetensors")
        results = {
            name: torch.tensor([step[key] for step in steps], dtype=torch.float64)
            for name, key in (("losses", "loss"), ("rates", "lr"))
        }
        for kind, member in (("trained", "weights"), ("optimizer", "optimizer")):
            tensors = self._member("trained", member)
            results |= {f"{kind}/{name}": value for name, value in tensors.items()}
        return results
