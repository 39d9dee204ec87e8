"""What `ttrain export` writes must pass ONNX's checker, and give our outputs in ONNX Runtime."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy
import onnx
import onnxruntime
import safetensors.torch
import torch

from parity.cases import find_cases
from parity.problem import Problem, Tensors, pose
from parity.program import ProgramError, call
from torchspec import Options

ROOT = Path(__file__).parents[2]
SPEC_FOLDERS = {"models": "models", "specs": "tests/model/specs"}
DATA_VARS = {"features": 6, "classes": 5, "vocab": 11}
# The pretrained models' specs, with every kind of layer that they have but few weights.
SMALL_TEXT = {"vocab": 50, "depth": 2, "heads": 4, "width": 32, "mlp_width": 64}
SMALL_VARS = {
    "distilgpt2": SMALL_TEXT | {"qkv_width": 96},
    "minilm": SMALL_TEXT,
    "smollm2": SMALL_TEXT | {"kv_heads": 2, "kv_width": 16},
    "resnet18": {"size": 64, "width1": 4, "width2": 8, "width3": 12, "width4": 16},
}
TOLERANCE = 1e-4  # of the largest output
ATTENTION = {"scaled_dot_product_attention", "rotary_embedding"}


class MismatchError(Exception):
    """The file does not do what ttrain does."""


def _pose_spec(path: Path) -> Problem:
    """With ttrain's own initial weights, and a loss that needs no target."""
    spec = json.loads(path.read_text())
    spec["vars"] = DATA_VARS | spec.get("vars", {}) | SMALL_VARS.get(path.stem, {})
    spec.pop("schedule", None)
    output = spec["layers"][-1].get("name", str(len(spec["layers"]) - 1))
    spec |= {
        "loss": {"type": "mse", "target": output},
        "optimizer": {"type": "sgd"},
        "train": {"batch_size": 3},
    }
    torch.manual_seed(0)
    data = {}
    for name, port in spec["inputs"].items():
        row = port.get("example_shape", port["shape"])
        shape = [3, *(spec["vars"][n[1:]] if isinstance(n, str) else n for n in row)]
        data[name] = torch.randint(5, shape) if port.get("dtype") == "int64" else torch.randn(shape)
    return Problem(spec, data, {})


def find_problems(globs: list[str]) -> dict[str, Callable[[], Problem]]:
    """The parity suite's cases, which include the workloads, and our specs."""
    return {case.name: partial(pose, case) for case in find_cases(globs)} | {
        name: partial(_pose_spec, path)
        for family, folder in SPEC_FOLDERS.items()
        for path in sorted((ROOT / folder).glob("*.json"))
        for name in [f"{family}/{path.stem}"]
        if any(fnmatchcase(name, glob) for glob in globs)
    }


def compare(ours: numpy.ndarray, theirs: numpy.ndarray) -> float:
    """Returns the largest difference, as a share of the largest output."""
    if ours.shape != theirs.shape:
        raise MismatchError(f"the shape is {theirs.shape}, not {ours.shape}")
    finite = numpy.isfinite(ours)
    if not numpy.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        raise MismatchError("an infinity or a NaN differs")
    difference = numpy.abs(ours[finite] - theirs[finite]).max(initial=0)
    error = float(difference / numpy.abs(ours[finite]).max(initial=1e-2))
    if not error <= TOLERANCE:
        raise MismatchError(f"the outputs differ by {error:.1e} of the largest")
    return error


class Trial:
    """One spec as a run, in a folder of its own."""

    def __init__(self, ttrain: Path, folder: Path, problem: Problem) -> None:
        self.ttrain, self.folder = ttrain, folder
        (folder / "spec.json").write_text(json.dumps(problem.spec))
        start = []
        if problem.weights:
            safetensors.torch.save_file(problem.weights, folder / "start.safetensors")
            start = ["--init=start.safetensors"]
        data = self.save(problem.data)
        self.call("train", "spec.json", data, *start, "--steps=0", "--out=run.ttrain", "--force")

    def call(self, *arguments: str) -> str:
        return call(self.ttrain, *arguments, folder=self.folder)

    def save(self, data: Tensors) -> str:
        arrays: Options = {name: tensor.numpy() for name, tensor in data.items()}
        numpy.savez(self.folder / "data.npz", **arrays)
        return "--data=data.npz"

    def predict(self, data: Tensors, run: str = "run.ttrain") -> numpy.ndarray:
        self.call("predict", run, self.save(data), "--out=out.npy", "--force", "--threads=1")
        return numpy.load(self.folder / "out.npy")

    def export(self) -> onnxruntime.InferenceSession:
        self.call("export", "run.ttrain", "--out=model.onnx", "--force")
        onnx.checker.check_model(self.folder / "model.onnx", full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(self.folder / "model.onnx", options)


def _run(session: onnxruntime.InferenceSession, data: Tensors) -> numpy.ndarray:
    types = {"tensor(float)": torch.float32, "tensor(int64)": torch.int64}
    feed = {x.name: data[x.name].to(types[x.type]).numpy() for x in session.get_inputs()}
    (output,) = session.run(None, feed)
    for declared, length in zip(session.get_outputs()[0].shape, output.shape, strict=True):
        if isinstance(declared, int) and declared != length:
            raise MismatchError(f"an axis is declared as {declared} long, and is {length}")
    return output


def first_rows(problem: Problem, rows: int) -> Tensors:
    return {name: problem.data[name][:rows] for name in problem.spec["inputs"]}


def _batch_sizes(problem: Problem) -> list[int]:
    """No more than ttrain runs at once, since a batch norm may join the rows."""
    return [1, min(max(problem.spec["train"]["batch_size"], 2), 5)]


def _without_fronts(spec: Options) -> list[Options]:
    """The linear layers that the parity suite puts after inputs would fix the last length."""
    return [
        {"type": "identity", "name": layer["name"], "inputs": layer["inputs"]}
        if layer.get("inputs") == [f"{layer.get('name')}_data"]
        else layer
        for layer in spec["layers"]
    ]


def _opened(problem: Problem) -> Iterator[tuple[Problem, Tensors]]:
    """For each axis of the first input, the spec with that length null, and longer data."""
    inputs = first_rows(problem, 2)
    first = next(iter(inputs.values()))
    attends = any(kind in json.dumps(problem.spec) for kind in ATTENTION)
    for axis in range(1, first.dim()):
        length = first.shape[axis]
        if length == 1 or (attends and first.dim() > 2 and axis != first.dim() - 2):
            continue  # a file fixes which axes are squeezed, and the heads of attention
        ports, longer = {}, {}
        for name, tensor in inputs.items():
            shape: list[int | None] = [*tensor.shape]
            longer[name] = tensor
            place = axis if tensor.dim() == first.dim() else 1
            if tensor.dim() > place and shape[place] == length:
                shape[place] = None
                longer[name] = tensor.index_select(place, torch.arange(2 * length + 1) % length)
            ports[name] = problem.spec["inputs"][name] | {"shape": shape[1:]}
        spec = problem.spec | {"inputs": ports, "layers": _without_fronts(problem.spec)}
        yield Problem(spec, problem.data, {}), longer


def _check_open_lengths(ttrain: Path, folder: Path, problem: Problem) -> list[float]:
    errors = []
    for opened, longer in _opened(problem):
        try:
            trial = Trial(ttrain, folder, opened)
            ours = trial.predict(longer)
        except ProgramError:
            continue  # its weights or options fix this length
        errors.append(compare(ours, _run(trial.export(), longer)))
    return errors


def _check_case(ttrain: Path, folder: Path, problem: Problem, tally: Counter[str]) -> float:
    trial = Trial(ttrain, folder, problem)
    session = trial.export()
    batches = [first_rows(problem, rows) for rows in _batch_sizes(problem)]
    errors = [compare(trial.predict(data), _run(session, data)) for data in batches]
    del session
    opened = _check_open_lengths(ttrain, folder, problem)
    tally["opened"] += len(opened)
    return max(errors + opened)


def check(ttrain: Path, globs: list[str]) -> bool:
    cases, tally, worst = find_problems(globs), Counter[str](), 0.0
    for name, make in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            try:
                error = _check_case(ttrain, Path(folder), make(), tally)
            except Exception as fault:  # ONNX Runtime's errors have no other base
                print(f"FAIL export/{name}: {type(fault).__name__}: {fault}", flush=True)
                continue
        print(f"ok   export/{name:44} within {error:.1e}", flush=True)
        tally["passed"] += 1
        worst = max(worst, error)
    print(
        f"{tally['passed']} of {len(cases)} exported models give our outputs in ONNX Runtime"
        f" {onnxruntime.__version__}, within {worst:.1e} of the largest. So do {tally['opened']}"
        " variants with a null length, on longer data."
    )
    return tally["passed"] == len(cases) > 0
