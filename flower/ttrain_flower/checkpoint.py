"""A checkpoint as Flower carries it: arrays to average, and a description that stays fixed.

The description is the JSON members, which hold the spec, the labels and the scaling, and
what the run has of its base. Weights that are still the base's do not travel. The keys of the
rows that were trained on are no part of it, and never leave their machine.
"""

import json
import zipfile
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors
import safetensors.numpy
from flwr.app import Array, ArrayRecord, ConfigRecord

MANIFEST = "manifest.json"
DATA = "data.json"
DESCRIPTION = (MANIFEST, "model.json", DATA, "base.json")
BASE_FILES = "base/"
WEIGHTS = "weights.safetensors"
BEST = "best.safetensors"
TRAINED_ROWS = "trained_rows.bin"
PROGRESS = ("step", "epoch", "total_steps", "total_epochs")


def is_description(name: str) -> bool:
    return name in DESCRIPTION or name.startswith(BASE_FILES)


def read_description(path: Path) -> ConfigRecord:
    """Without the run's progress and metrics, which are not true of other weights."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if is_description(name)}
    manifest = json.loads(members[MANIFEST])
    manifest |= dict.fromkeys(PROGRESS, 0) | {"metrics": {}, "best": {}}
    for group in ("position", "monitor", "stretch"):
        manifest[group] = dict.fromkeys(manifest.get(group, ()), 0)
    members[MANIFEST] = json.dumps(manifest).encode()
    return ConfigRecord({**members})


def count_rows(path: Path) -> tuple[int, int]:
    """The run's training rows, and those that it held out."""
    with zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read(MANIFEST))["data"]
    return data["training_rows"], data["rows"] - data["training_rows"]


def read_members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_split(path: Path) -> ConfigRecord:
    """What fixes a run's held-out rows: the keys of the others, and where a text was cut."""
    members = read_members(path)
    cuts = json.loads(members.get(DATA, b"{}")).get("split")
    return ConfigRecord({"keys": members.get(TRAINED_ROWS, b""), "cuts": json.dumps(cuts)})


def write_split(path: Path, split: ConfigRecord) -> None:
    members = read_members(path)
    if keys := cast(bytes, split["keys"]):
        members[TRAINED_ROWS] = keys
    if DATA in members and (cuts := json.loads(str(split["cuts"]))):
        members[DATA] = json.dumps(json.loads(members[DATA]) | {"split": cuts}).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)


def decode(tensor: dict[str, Any]) -> Array:
    """Floats become float32: NumPy has no bfloat16, and FedAvg sums in an array's own type."""
    kind, data = tensor["dtype"], tensor["data"]
    if kind == "BF16":
        values = (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4")
    elif kind == "F16":
        values = np.frombuffer(data, "<f2").astype("<f4")
    else:
        values = np.frombuffer(data, {"F32": "<f4", "I32": "<i4", "I64": "<i8"}[kind])
    return Array(values.reshape(tensor["shape"]))


def read_arrays(path: Path) -> ArrayRecord:
    """The weights that ttrain itself would use: the best, if the run keeps them."""
    with zipfile.ZipFile(path) as archive:
        member = archive.read(BEST if BEST in archive.namelist() else WEIGHTS)
    tensors = dict(safetensors.deserialize(member))  # type: ignore[no-untyped-call]
    return ArrayRecord({name: decode(tensors[name]) for name in sorted(tensors)})


def write_checkpoint(path: Path, description: ConfigRecord, arrays: ArrayRecord) -> None:
    tensors = {name: array.numpy() for name, array in arrays.items()}
    for name, values in tensors.items():
        if values.dtype == np.float64:  # only FedAvg's mean of integers is
            tensors[name] = np.asarray(np.rint(values), np.int64)
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in description.items():
            if is_description(name) and isinstance(member, bytes):
                archive.writestr(zipfile.ZipInfo(name), member)
        archive.writestr(zipfile.ZipInfo(WEIGHTS), safetensors.numpy.save(tensors))
