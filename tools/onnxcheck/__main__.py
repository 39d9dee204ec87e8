"""The command behind `make check-onnx`."""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch

from onnxcheck import cases, export, pytorch, round_trip

# Each takes ttrain and globs for its cases' names, prints what it finds, and says if all passed.
# A name starts with its job's: "export/recurrent/gru-last".
JOBS: dict[str, Callable[[Path, list[str]], bool]] = {
    "cases": cases.check,
    "export": export.check,
    "pytorch": pytorch.check,
    "round-trip": round_trip.check,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="onnxcheck", description=__doc__)
    parser.add_argument("--ttrain", type=Path, default=Path("build/ttrain"))
    parser.add_argument("patterns", nargs="*", help="a job, or JOB/GLOB; default: all")
    arguments = parser.parse_args()
    globs: dict[str, list[str]] = {}
    for pattern in arguments.patterns or JOBS:
        job, _, glob = pattern.partition("/")
        if job not in JOBS:
            parser.error(f"there is no job {job!r}; there are {', '.join(JOBS)}")
        globs.setdefault(job, []).append(glob or "*")
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using padding='same'|Implicit dimension choice")
    passed = [JOBS[job](arguments.ttrain.resolve(), wanted) for job, wanted in globs.items()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
