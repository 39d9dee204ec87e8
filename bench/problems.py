"""What every side is given: a spec, ttrain's starting weights for it, and made-up data."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import CHECKED_STEPS, Record
from bench.rig import Rig


class Problem(NamedTuple):
    files: tuple[Path, Path, Path]  # the spec, the weights and one batch
    expected: Record  # what ttrain makes of them


def batch_size(spec: Path) -> int:
    return json.loads(spec.read_bytes())["train"]["batch_size"]


def input_elements(spec: Path) -> int:
    """Of one row."""
    return math.prod(json.loads(spec.read_bytes())["inputs"]["x"]["shape"])


def made_up_data(rig: Rig, spec: Path, rows: int) -> Path:
    path = rig.scratch / f"{spec.parent.name}-{spec.stem}-{rows}.npz"
    if not path.exists():
        first, *_, last = rig.ttrain("inspect", spec).one("inspect")["layers"]
        shape, (*positions, classes) = [rows, *first["shape"][1:]], last["shape"][1:]
        ids = json.loads(spec.read_bytes())["layers"][0].get("num_embeddings")
        random = np.random.default_rng(0)
        x = random.integers(ids, size=shape) if ids else random.standard_normal(shape, np.float32)
        np.savez(path, x=x, y=random.integers(classes, size=[rows, *positions]))
    return path


def write_files(rig: Rig, spec: Path, rows: int) -> tuple[Path, Path, Path]:
    batch = made_up_data(rig, spec, rows)
    weights = batch.with_suffix(".safetensors")
    weights.unlink(missing_ok=True)
    rig.train(spec, batch, "--steps", 0)
    rig.ttrain("export", rig.checkpoint, "--out", weights)
    return spec, weights, batch


def training_problem(rig: Rig, spec: Path) -> Problem:
    files = _, _, batch = write_files(rig, spec, batch_size(spec))
    steps = rig.train(spec, batch, "--steps", CHECKED_STEPS, "--log-every", 1).all("step")
    parameters = rig.ttrain("inspect", spec).one("inspect")["trainable_parameters"]
    losses = [step["loss"] for step in steps]
    return Problem(files, {"name": spec.stem, "parameters": parameters, "losses": losses})


def prediction_problem(rig: Rig, spec: Path) -> Problem:
    files = _, _, row = write_files(rig, spec, 1)
    loss = rig.ttrain("eval", rig.checkpoint, "--data", row).one("eval")["loss"]
    return Problem(files, {"name": spec.stem, "losses": [loss]})
