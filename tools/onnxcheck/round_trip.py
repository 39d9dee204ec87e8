"""What `ttrain export` writes must import again, give the same outputs, and train."""

import json
import tempfile
from pathlib import Path

import onnx
import torch

from onnxcheck.export import MismatchError, Trial, compare, find_problems, first_rows
from parity.problem import Problem
from parity.program import ProgramError

FAMILIES = ("workloads", "models", "specs")
ROWS = 3
RATES = (1e-5, 1e-9)  # a norm of an embedding's row of zeros is very steep


def _loss_falls(trial: Trial, data: str, rate: float) -> bool:
    options = ["--steps=3", f"--batch-size={ROWS}", f"--lr={rate}", "--threads=1", "--json"]
    lines = trial.call("train", "again.ttrain", data, "--out=end.ttrain", "--force", *options)
    events = map(json.loads, lines.splitlines())
    losses: list[float] = [event["loss"] for event in events if event["event"] == "step"]
    return losses[-1] < losses[0]


def _check_case(ttrain: Path, folder: Path, problem: Problem) -> float:
    trial, data = Trial(ttrain, folder, problem), first_rows(problem, ROWS)
    expected = trial.predict(data)
    trial.call("export", "run.ttrain", "--out=model.onnx")
    lengths = [
        f"{axis.dim_param}={length}"
        for port in onnx.load(folder / "model.onnx").graph.input
        for axis, length in zip(port.type.tensor_type.shape.dim, data[port.name].shape, strict=True)
        if axis.dim_param not in ("", "batch")
    ]
    dims = [f"--dims={','.join(lengths)}"] if lengths else []
    settings = ["--set=loss.type=mse", "--set=optimizer.type=adam"]
    trial.call("import", "model.onnx", "--out=again.ttrain", *settings, *dims)
    error = compare(expected, trial.predict(data, "again.ttrain"))

    target = trial.save(data | {"y": torch.from_numpy(expected) + 1})
    if not any(_loss_falls(trial, target, rate) for rate in RATES):
        raise MismatchError("the loss does not fall")
    return error


def check(ttrain: Path, globs: list[str]) -> bool:
    wanted = [f"{family}/*" for family in FAMILIES] if globs == ["*"] else globs
    cases, passed = find_problems(wanted), 0
    for name, make in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            try:
                error = _check_case(ttrain, Path(folder), make())
            except (MismatchError, ProgramError) as fault:
                print(f"FAIL round-trip/{name}: {fault}", flush=True)
                continue
        print(f"ok   round-trip/{name:40} within {error:.1e}", flush=True)
        passed += 1
    print(f"{passed} of {len(cases)} exports import again, match and train.")
    return passed == len(cases) > 0
