"""What every part measures with: the programs, the settings and a folder for passing files."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from bench.processes import Run, run
from bench.pytorch import PyTorch


@dataclass
class Rig:
    program: Path
    products: Path
    torch: PyTorch
    out: Path
    scratch: Path
    workloads: list[str]
    threads: list[int]
    rounds: int
    seconds: float

    def ttrain(self, *arguments: object) -> Run:
        return run(self.program, *arguments, "--json")

    def train(self, spec: Path, data: Path, *options: object) -> Run:
        out = self.scratch / "run.ttrain"
        return self.ttrain("train", spec, "--data", data, "--out", out, "--force", *options)

    def ceiling(self, isa: str) -> float:
        """GFLOP/s of one core."""
        return run(self.products, "--ceiling", "--isa", isa, "--json").one("ceiling")["gflops"]

    def made_up_data(self, spec: Path, rows: int) -> Path:
        path = self.scratch / f"{spec.parent.name}-{spec.stem}-{rows}.npz"
        if not path.exists():
            self.torch.call("write_data", spec, rows, path)
        return path


def batch_size(spec: Path) -> int:
    return json.loads(spec.read_bytes())["train"]["batch_size"]


def input_elements(spec: Path) -> int:
    """Of one row."""
    inputs = json.loads(spec.read_bytes())["inputs"]
    return sum(math.prod(port["shape"]) for port in inputs.values())


def mean_step_ms(training: Run) -> float:
    """From the first logged step to the last but one, since the very last includes a save."""
    first, *_, last, _ = training.all("step")
    return 1000 * (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])
