"""Records PyTorch's results in a few small cases, which tests/parity/replay.c replays.

A recording is an .npz of the data with three more members: model.json, start.safetensors, and
expected.json, which has each result's `tolerance` and its `values` at every `stride`th element.
"""

import io
import json
import math
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy
import safetensors.torch
import torch

from parity.case import Case
from parity.coverage import offered, used
from parity.problem import Problem, Tensors, pose
from parity.reference import Reference, compute_reference

ROWS = 3
VALUES_PER_TENSOR = 12
MOST_BYTES = 300_000


def _as(tensors: Tensors, dtype: torch.dtype) -> Tensors:
    return {name: t.to(dtype) if t.is_floating_point() else t for name, t in tensors.items()}


def _small_problem(case: Case) -> Problem:
    """One small batch, in values that float16 holds exactly."""
    spec = case.spec | {"train": case.spec["train"] | {"batch_size": ROWS}}
    problem = pose(replace(case, spec=spec, rows=ROWS))
    data, weights = (_as(_as(part, torch.float16), torch.float32) for part in problem[1:])
    return Problem(problem.spec, data, weights)


def _elements(problem: Problem) -> int:
    return sum(tensor.numel() + 100 for part in problem[1:] for tensor in part.values())


def _expected(reference: Reference) -> dict[str, object]:
    """Gradients are left out, since the optimizer's state and the trained weights hold them."""
    expected: dict[str, object] = {}
    for name, tensor in reference.values.items():
        if name.startswith("gradient/"):
            continue
        # A stride that shares no factor with the size visits every row and column alike.
        stride = math.ceil(tensor.numel() / VALUES_PER_TENSOR)
        while math.gcd(stride, tensor.numel()) != 1:
            stride += 1
        expected[name] = {
            "tolerance": float(f"{reference.tolerances[name]:.2g}"),
            "stride": stride,
            "values": [float(f"{value:.9g}") for value in tensor.flatten()[::stride].tolist()],
        }
    return expected


def _write(path: Path, problem: Problem, reference: Reference) -> None:
    members = {
        "model.json": json.dumps(problem.spec).encode(),
        "expected.json": json.dumps(_expected(reference)).encode(),
        "start.safetensors": safetensors.torch.save(_as(problem.weights, torch.float16)),
    }
    for name, tensor in _as(problem.data, torch.float16).items():
        numpy.save(array := io.BytesIO(), tensor.numpy())
        members[f"{name}.npy"] = array.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def record(cases: list[Case], ttrain: Path, folder: Path) -> bool:
    """Takes the case that adds the most types for its size, until every type is covered."""
    missing = {name for name in offered(ttrain) if ":" not in name}
    problems = {case.name: _small_problem(case) for case in cases}
    for old in folder.glob("*.npz"):
        old.unlink()
    while gains := {
        name: len(new) / _elements(problem)
        for name, problem in problems.items()
        if (new := used(problem.spec) & missing)
    }:
        name = max(gains, key=gains.__getitem__)
        problem = problems.pop(name)
        reference = compute_reference(problem)
        if reference.trains:
            _write(folder / f"{name.replace('/', '-')}.npz", problem, reference)
            missing -= used(problem.spec)
    sizes = [path.stat().st_size for path in folder.glob("*.npz")]
    print(f"Recorded {len(sizes)} cases in {sum(sizes):,} bytes, of {MOST_BYTES:,} allowed.")
    if missing:
        print("No case trains these without random numbers:", *sorted(missing))
    return not missing and sum(sizes) <= MOST_BYTES
