"""Modules from both of PyTorch's exporters must import, match and train."""

import dataclasses
import fnmatch
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch import nn

from onnxcheck.exporters import EXPORTERS
from onnxcheck.following import Imported, MismatchError
from onnxcheck.modules import SUBJECTS, Subject, randomised
from onnxcheck.recipe import SAVERS, check_round_trip, export_by_recipe
from parity.program import ProgramError


def has_part(module: nn.Module, *kinds: type[nn.Module]) -> bool:
    return any(isinstance(part, kinds) for part in module.modules())


def expect_layers(imported: Imported, subject: Subject) -> None:
    if lacking := set(subject.layers.split()) - {layer["type"] for layer in imported.layers}:
        raise MismatchError(f"not recognised: {sorted(lacking)}")


def check_export(ttrain: Path, cache: Path, name: str, way: str, folder: Path) -> float:
    subject, exporter = SUBJECTS[name], EXPORTERS[way]
    path = cache / f"{name}.{way}.onnx"
    if not path.exists():
        exporter = dataclasses.replace(exporter, opset=max(exporter.opset, subject.opset))
        exporter.write(randomised(subject), subject.inputs(exporter.rows), path)
    module = randomised(subject)
    imported = Imported(ttrain, path, folder, subject.inputs)
    error = imported.compare_outputs(module)
    expect_layers(imported, subject)
    folds = subject.changed_by_folding or has_part(module, nn.BatchNorm1d, nn.BatchNorm2d)
    imported.train(module, follows=not folds)
    return error


def check_unfolded(ttrain: Path, name: str, folder: Path) -> float:
    subject = SUBJECTS[name]
    path = export_by_recipe(ttrain, folder, randomised(subject), subject.inputs(2))
    module = randomised(subject)
    imported = Imported(ttrain, path, folder, subject.inputs)
    error = imported.compare_outputs(module)
    expect_layers(imported, subject)
    imported.train(module, follows=not imported.drops)
    imported.load_back(module)
    return error


def list_checks(ttrain: Path, cache: Path) -> dict[str, Callable[[Path], float]]:
    checks: dict[str, Callable[[Path], float]] = {}
    for name in SUBJECTS:
        for way in EXPORTERS:
            checks[f"{name}/{way}"] = partial(check_export, ttrain, cache, name, way)
        checks[f"{name}/recipe"] = partial(check_unfolded, ttrain, name)
    for kind in SAVERS:
        checks[f"file/{kind}"] = partial(check_round_trip, ttrain, kind=kind)
    return checks


def check(ttrain: Path, patterns: list[str]) -> bool:
    """The folder that ONNX_CACHE names, if any, keeps the exported files for the next time."""
    errors, failures = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(os.environ.get("ONNX_CACHE", scratch)).resolve()
        cache.mkdir(parents=True, exist_ok=True)
        for name, run in list_checks(ttrain, cache).items():
            if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
                continue
            try:
                with tempfile.TemporaryDirectory() as folder:
                    errors.append(run(Path(folder)))
                print(f"ok    pytorch/{name}: outputs within {errors[-1]:.1e}", flush=True)
            except (MismatchError, ProgramError, RuntimeError) as error:
                failures += 1
                print(f"FAIL  pytorch/{name}: {error}", flush=True)
    print(f"pytorch: {len(errors)} passed, within {max(errors, default=0):.1e}; {failures} failed")
    return bool(errors) and not failures
