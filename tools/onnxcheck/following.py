"""Importing one ONNX file, and comparing the result with the module that it came from."""

import json
from pathlib import Path

import numpy
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from onnxcheck.modules import Inputs
from parity.program import call
from torchspec import Options

TOLERANCE = 1e-3
PREDICTED_ROWS, TRAINED_ROWS, STEPS = 3, 5, 3


class MismatchError(Exception):
    """ttrain and PyTorch disagree."""


def expect_close(what: str, ours: Tensor, theirs: Tensor, scale: Tensor) -> float:
    """Returns the largest difference, as a share of the largest element of `scale`."""
    if ours.shape != theirs.shape:
        raise MismatchError(f"{what}: shape {list(ours.shape)}, not {list(theirs.shape)}")
    error = float((ours - theirs).abs().max() / scale.abs().max())
    if not error <= TOLERANCE:
        raise MismatchError(f"{what}: off by {error:.1e}")
    return error


class Imported:
    """An imported model, in a folder of its own."""

    def __init__(self, ttrain: Path, model: Path, folder: Path, inputs: Inputs) -> None:
        self.ttrain, self.folder, self.inputs = ttrain, folder, inputs
        settings = ["--set=loss.type=mse", "--set=optimizer.type=sgd"]
        self._call("import", str(model), "--out=start.ttrain", *settings)
        self._call("export", "start.ttrain", "--out=spec.json")
        spec = json.loads((folder / "spec.json").read_text())
        self.names: list[str] = [*spec["inputs"]]
        self.layers: list[Options] = spec["layers"]
        self.drops = any(layer["type"] == "dropout" for layer in self.layers)

    def _call(self, *arguments: str) -> str:
        return call(self.ttrain, *arguments, folder=self.folder)

    def _run(self, arguments: list[str], batch: list[Tensor], **more: Tensor) -> str:
        tensors = dict(zip(self.names, batch, strict=False)) | more
        arrays: Options = {name: tensor.numpy() for name, tensor in tensors.items()}
        numpy.savez(self.folder / "data.npz", **arrays)
        return self._call(*arguments, "--data=data.npz", "--threads=1")

    def compare_outputs(self, module: nn.Module, run: str = "start.ttrain") -> float:
        batch = self.inputs(PREDICTED_ROWS)
        self._run(["predict", run, "--out=output.npy"], batch)
        with torch.no_grad():
            expected = module.eval()(*batch)
        ours = torch.from_numpy(numpy.load(self.folder / "output.npy"))
        # Against what the input decides, so that a large bias hides nothing.
        return expect_close("outputs", ours, expected, expected - expected.mean(0))

    def train(self, module: nn.Module, *, follows: bool) -> None:
        """Steps on one batch must lower the loss, and by as much as PyTorch's if it `follows`."""
        batch = self.inputs(TRAINED_ROWS)
        target = torch.randn_like(module.eval()(*batch))
        rate, expected = _train_in_pytorch(module, batch, target)
        options = [f"--steps={STEPS}", f"--batch-size={TRAINED_ROWS}", f"--lr={rate}", "--json"]
        lines = self._run(["train", "start.ttrain", "--out=end.ttrain", *options], batch, y=target)
        events = map(json.loads, lines.splitlines())
        losses = torch.tensor([event["loss"] for event in events if event["event"] == "step"])
        if follows:
            expect_close("losses", losses, expected, 20 * (expected - expected[0]))
        elif not self.drops and not losses[1:].min() < losses[0]:
            raise MismatchError(f"the loss does not fall: {losses.tolist()}")

    def load_back(self, module: nn.Module) -> None:
        """The trained weights must fit the original, and give the same outputs there."""
        self._call("export", "end.ttrain", "--out=end.safetensors")
        safetensors.torch.load_model(module, self.folder / "end.safetensors", strict=True)
        self.compare_outputs(module, "end.ttrain")


def _train_in_pytorch(module: nn.Module, batch: list[Tensor], y: Tensor) -> tuple[float, Tensor]:
    """Without dropout. Returns a rate that takes about 1% off the loss a step, and the losses."""
    for part in module.modules():
        part.training = isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d)
    losses: list[float] = []
    rate = 0.0
    for _ in range(STEPS):
        loss = functional.mse_loss(module(*batch), y)
        losses.append(loss.item())
        parameters = list(module.parameters())
        gradients = torch.autograd.grad(loss, parameters)
        rate = rate or 0.01 * losses[0] / sum(float(g.square().sum()) for g in gradients)
        with torch.no_grad():
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.sub_(rate * gradient)
    return rate, torch.tensor(losses)
