"""What every part measures with: the programs, the settings and a folder for passing files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench import Record
from bench.processes import Run, run
from bench.workers import Worker


@dataclass
class Rig:
    program: Path
    products: Path
    out: Path
    cache: Path
    scratch: Path
    workloads: list[str]
    threads: list[int]
    dropout: list[float]
    rounds: int
    seconds: float
    # Sentences that the running part adds below its table.
    notes: list[str] = field(default_factory=list)

    @cached_property
    def info(self) -> Record:
        return self.ttrain("info").one("info")

    def ttrain(self, *arguments: object) -> Run:
        return run(self.program, *arguments, "--json")

    @property
    def checkpoint(self) -> Path:
        """That of the last `train`."""
        return self.scratch / "run.ttrain"

    def train(self, model: Path | str, data: Path, *options: object) -> Run:
        return self.ttrain(
            "train", model, "--data", data, "--out", self.checkpoint, "--force", *options
        )

    def ceiling(self, isa: str) -> float:
        """GFLOP/s of one core."""
        return run(self.products, "--ceiling", "--isa", isa, "--json").one("ceiling")["gflops"]

    def worker(self, module: str, threads: int, **variables: str) -> Worker:
        compilers = {
            "JAX_COMPILATION_CACHE_DIR": str(self.cache.resolve() / f"jax-{threads}"),
            "JAX_PLATFORMS": "cpu",
            "TORCHINDUCTOR_CACHE_DIR": str(self.cache.resolve() / "inductor"),
            # A pool of compilers would still be starting while others are timed.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        return Worker(module, threads, compilers | variables)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


def training_figures(training: Run) -> Record:
    """The mean from the first logged step to the last but one, since the very last has a save."""
    first, *_, last, _ = training.all("step")
    ms = 1000 * (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])
    return {"ms": ms, "bytes": training.peak_bytes}
