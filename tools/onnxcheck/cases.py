"""ONNX's own test cases: each must match its expected outputs or be refused with a cause.

A case gives weights and shapes as inputs, so its later inputs are also tried as initializers. Most
have no batch, so each is tried with one and then without. Every way that imports must match.
"""

import subprocess
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

CASES = Path("/usr/share/libonnx-testdata/data")
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
REFUSED = "refused"
MATCHES = "matches"


def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, capture_output=True, text=True, check=False, timeout=60)


def tensors(case: Path, role: str, values: list[onnx.ValueInfoProto]) -> list[onnx.TensorProto]:
    """As far as they are tensors, under the names of `values`."""
    found = []
    for index, value in enumerate(values):
        if not value.type.HasField("tensor_type"):
            break
        found.append(onnx.load_tensor(case / f"test_data_set_0/{role}_{index}.pb"))
        found[-1].name = value.name
        found[-1].data_type = value.type.tensor_type.elem_type  # bfloat16 is stored as uint16
    return found


def attempt(
    ttrain: Path, work: Path, inputs: list[onnx.TensorProto], want: onnx.TensorProto, axis: str
) -> str:
    flags = ["--force", "--batch-axis", axis, "--output-name", want.name]
    imported = run(ttrain, "import", work / "m.onnx", "--out", work / "m.ttrain", *flags)
    if imported.returncode:
        named = imported.returncode in {1, 2} and "m.onnx: " in imported.stderr
        return REFUSED if named else f"crashes: {imported.stderr}"
    arrays = {}
    for tensor in inputs:
        array = numpy_helper.to_array(tensor)
        array = array if array.dtype in (np.int32, np.int64) else array.astype(np.float32)
        arrays["y_1" if tensor.name == "y" else tensor.name] = (
            array[None] if axis == "none" else array
        )
    np.savez(work / "x.npz", allow_pickle=False, **arrays)
    flags = ["--force", "--threads", "1", "--data", str(work / "x.npz")]
    predicted = run(ttrain, "predict", work / "m.ttrain", "--out", work / "y.npy", *flags)
    if predicted.returncode and not all(np.isfinite(array).all() for array in arrays.values()):
        return REFUSED  # as data, which must be finite
    if predicted.returncode:
        return f"fails after import: {predicted.stderr}"
    got, expected = np.load(work / "y.npy"), numpy_helper.to_array(want).astype(np.float64)
    close = got.size == expected.size and np.allclose(
        got.reshape(expected.shape), expected, rtol=1e-3, atol=1e-5, equal_nan=True
    )
    return MATCHES if close and (axis != "none" or got.shape[1:] == expected.shape) else "is wrong"


def verdict(ttrain: Path, case: Path, work: Path) -> str:
    model = onnx.load(case / "model.onnx")
    known = {tensor.name for tensor in model.graph.initializer}
    inputs = tensors(case, "input", [each for each in model.graph.input if each.name not in known])
    outputs = tensors(case, "output", list(model.graph.output))
    if len(outputs) < len(model.graph.output):
        imported = run(ttrain, "import", case / "model.onnx", "--out", work / "m.ttrain", "--force")
        return REFUSED if imported.returncode in {1, 2} else "is not refused"
    best = REFUSED
    for fed in sorted({len(inputs), min(len(inputs), 1)}, reverse=True):
        model.graph.initializer.extend(inputs[fed:])
        onnx.save(model, work / "m.onnx")
        for axis in ("0", "none"):
            results = {attempt(ttrain, work, inputs[:fed], want, axis) for want in outputs}
            if faults := results - {MATCHES, REFUSED}:
                return f"{min(faults).strip()} (--batch-axis {axis}, {fed} inputs)"
            best = MATCHES if results == {MATCHES} else best
    return best


def check(ttrain: Path, patterns: list[str]) -> bool:
    passed = True
    for suite in SUITES:
        counts: Counter[str] = Counter()
        for case in sorted((CASES / suite).iterdir()):
            if any(fnmatch(f"{suite}/{case.name}", pattern) for pattern in patterns):
                with tempfile.TemporaryDirectory() as work:
                    result = verdict(ttrain, case, Path(work))
                if result not in {MATCHES, REFUSED}:
                    print(f"cases/{suite}/{case.name} {result}")
                    result, passed = "failed", False
                counts[result] += 1
        print(
            f"cases/{suite}: {counts[MATCHES]} match, {counts[REFUSED]} refused, "
            f"{counts['failed']} failed"
        )
    return passed
