"""The lines of Python that ttrain prints for a PyTorch file, run as they stand."""

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.jit import _script, _trace

from onnxcheck.following import Imported, MismatchError
from onnxcheck.modules import Subject, numbers, randomised
from parity.program import ProgramError, call

INDENT = "    "
AWKWARD_NAME = 'my "best" \\ modèle.pt'


class Original(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.2))
        self.norm = nn.LayerNorm(4)
        self.head = nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.norm(self.stem(x).transpose(1, 2)))


ORIGINAL = Subject(Original, numbers(2, 7))

# Newer versions of PyTorch have these only under their private names.
script: Callable[..., Any] = _script.script
trace: Callable[..., Any] = _trace.trace

SAVERS: dict[str, Callable[[nn.Module, Path], None]] = {
    "state-dict": lambda module, path: torch.save(module.state_dict(), path),
    "module": torch.save,
    "legacy": lambda module, path: torch.save(module, path, _use_new_zipfile_serialization=False),
    "scripted": lambda module, path: script(module).save(path),
    "traced": lambda module, path: trace(module, ORIGINAL.inputs(2)).save(path),
}


def ask_recipe(ttrain: Path, folder: Path, *arguments: str) -> list[str]:
    try:
        call(ttrain, *arguments, folder=folder)
    except ProgramError as error:
        return [line.removeprefix(INDENT) for line in str(error).splitlines()[1:]]
    raise MismatchError("a PyTorch file was not refused")


def follow_recipe(lines: list[str], folder: Path, **blanks: object) -> None:
    """`blanks` are the values of the lines such as "example = ..."."""
    kept = [line for line in lines if " = ..." not in line]
    with contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        exec("\n".join(kept), blanks)


def export_by_recipe(ttrain: Path, folder: Path, module: nn.Module, example: list[Tensor]) -> Path:
    torch.save(module.state_dict(), folder / "saved.pt")
    lines = ask_recipe(ttrain, folder, "import", "saved.pt", "--out=no.ttrain")
    follow_recipe(lines, folder, model=module, example=tuple(example))
    return folder / "model.onnx"


def check_round_trip(ttrain: Path, folder: Path, kind: str) -> float:
    module = randomised(ORIGINAL)
    with warnings.catch_warnings(action="ignore"):
        SAVERS[kind](module, folder / AWKWARD_NAME)
    lines = ask_recipe(ttrain, folder, "import", AWKWARD_NAME, "--out=no.ttrain")
    follow_recipe(lines, folder, model=Original(), example=ORIGINAL.inputs(2)[0])
    imported = Imported(ttrain, folder / "model.onnx", folder, ORIGINAL.inputs)
    error = imported.compare_outputs(module)
    types = {layer["type"] for layer in imported.layers}
    # A trace holds only what ran, and dropout does not run in eval().
    if lost := {"batch_norm1d", "batch_norm1d" if kind == "traced" else "dropout"} - types:
        raise MismatchError(f"the recipe lost {sorted(lost)}")

    start = ["train", "spec.json", "--data=data.npz", "--steps=0", "--out=init.ttrain"]
    imported.train(randomised(ORIGINAL), follows=kind == "traced")
    follow_recipe(ask_recipe(ttrain, folder, *start, f"--init={AWKWARD_NAME}"), folder)
    call(ttrain, *start, "--init=weights.safetensors", folder=folder)
    imported.compare_outputs(module, "init.ttrain")

    imported.load_back(module)
    module.load_state_dict(safetensors.torch.load_file(folder / "end.safetensors"), strict=True)
    return error
