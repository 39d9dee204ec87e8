"""The parts that time the workloads' steps."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import Record
from bench.machine import openblas_version, versions
from bench.problems import (
    batch_size,
    input_elements,
    made_up_data,
    prediction_problem,
    training_problem,
)
from bench.processes import RunError
from bench.rig import Rig, training_figures
from bench.sides import OURS, Sides, take_turns
from bench.workers import Worker
from bench.workloads import spec_path, write_odd_spec

# In a turn. The first refills the caches, and the median leaves it out.
LEAST_STEPS = 3
# A real run's data is far larger than a core's own caches.
DATA_ELEMENTS, MOST_DATA_ROWS = 8 << 20, 16384
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class Bench:
    """`ttrain bench` on one spec, with as many steps as fill a turn."""

    def __init__(self, rig: Rig, spec: Path, seconds: float, *options: object) -> None:
        self.ttrain = partial(rig.ttrain, "bench", spec, *options)
        trial = self.ttrain("--steps", 1).one("bench")
        self.steps = max(LEAST_STEPS, round(1000 * seconds / trial["step_ms"]))

    def turn(self, gemm: str = "native") -> Record:
        event = self.ttrain("--gemm", gemm, "--steps", self.steps).one("bench")
        return {"ms": event["step_ms"], "gflops": event["gflops"]}


def training_turn(rig: Rig, spec: Path, threads: int, steps: int) -> Record:
    batch = batch_size(spec)
    rows = min(MOST_DATA_ROWS, DATA_ELEMENTS // input_elements(spec)) // batch * batch
    # The first stretch warms up, and the last is left out.
    stretch = steps // LEAST_STEPS
    options = ["--steps", (LEAST_STEPS + 2) * stretch, "--log-every", stretch, "--threads", threads]
    return training_figures(rig.train(spec, made_up_data(rig, spec, rows), *options))


def compare_training(
    rig: Rig, specs: list[Path], isa: str, peers: list[Worker], *, whole: bool = False
) -> Iterator[Record]:
    """`whole` adds OpenBLAS and a real run."""
    threads = peers[0].threads
    for worker in peers:
        worker.call("ready")
    ceiling = rig.ceiling(isa)
    for spec in specs:
        files, expected = training_problem(rig, spec)
        bench = Bench(rig, spec, rig.seconds, "--threads", threads, "--isa", isa)
        sides: Sides = {OURS: bench.turn}
        if whole:
            sides["ttrain train"] = partial(training_turn, rig, spec, threads, bench.steps)
            sides["ttrain on OpenBLAS"] = partial(bench.turn, "openblas")
        for worker in peers:
            sides |= worker.sides(worker.call("train", *files), expected, rig.seconds, LEAST_STEPS)
        turns = take_turns(sides, rig.rounds)
        yield {"workload": spec.stem, "threads": threads, "ceiling": ceiling, "turns": turns}


def against_all(rig: Rig, specs: list[Path], *, whole: bool = False) -> Iterator[Record]:
    rig.note(versions("torch", "jax", "optax"))
    for threads in rig.threads:
        with rig.worker("pytorch", threads) as torch, rig.worker("jax_jit", threads) as jax:
            torch.call("also_compile")
            yield from compare_training(rig, specs, rig.info["isa"], [torch, jax], whole=whole)


def speed(rig: Rig) -> Iterator[Record]:
    rig.note(openblas_version(rig))
    return against_all(rig, [spec_path(name) for name in rig.workloads], whole=True)


def odd(rig: Rig) -> Iterator[Record]:
    return against_all(rig, [write_odd_spec(name, rig.out) for name in rig.workloads])


def avx2(rig: Rig) -> Iterator[Record]:
    """Without AVX-512 this would only repeat `speed`, so it gives nothing."""
    if "avx512" not in rig.info["isas"]:
        return
    rig.note(versions("torch"))
    specs = [spec_path(name) for name in rig.workloads]
    for threads in rig.threads:
        with rig.worker("pytorch", threads, **HELD_TO_AVX2) as torch:
            if torch.call("isa") != "AVX2":
                raise RunError("PyTorch could not be held to AVX2")
            yield from compare_training(rig, specs, "avx2", [torch])


def inference(rig: Rig) -> Iterator[Record]:
    rig.note(versions("torch", "onnxruntime"))
    seconds, model = rig.seconds / 2, rig.scratch / "model.onnx"
    for threads in rig.threads:
        with rig.worker("pytorch", threads) as torch, rig.worker("onnx_runtime", threads) as onnx:
            for spec in map(spec_path, rig.workloads):
                files, expected = prediction_problem(rig, spec)
                torch.call("export", *files, model)
                prepared = {
                    torch: torch.call("predict", *files),
                    onnx: onnx.call("predict", model, files[-1]),
                }
                options = ["--threads", threads, "--inference", "--batch-size", 1]
                sides: Sides = {OURS: Bench(rig, spec, seconds, *options).turn}
                for worker, answer in prepared.items():
                    sides |= worker.sides(answer, expected, seconds, LEAST_STEPS)
                turns = take_turns(sides, rig.rounds)
                yield {"workload": spec.stem, "threads": threads, "turns": turns}
