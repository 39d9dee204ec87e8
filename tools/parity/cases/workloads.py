"""The benchmark's models, at a small batch."""

import json
from pathlib import Path

from parity.case import Case

FOLDER = Path(__file__).parents[3] / "bench" / "workloads"


def _workload(path: Path) -> Case:
    spec = json.loads(path.read_text())
    size = min(spec["train"]["batch_size"], 3)
    return Case(path.stem, spec | {"train": {"batch_size": size, "steps": 3}}, rows=3 * size)


CASES = [_workload(path) for path in sorted(FOLDER.glob("*.json"))]
