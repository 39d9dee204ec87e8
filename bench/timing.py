"""The parts that time steps. The sides take turns, so that a change in the machine's load or clock
falls on all of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Record
from bench.processes import RunError
from bench.pytorch import HELD_TO_AVX2, PyTorch
from bench.rig import Rig, batch_size, input_elements, mean_step_ms
from bench.workloads import spec_path, write_odd_spec

LEAST_STEPS = 4
# PyTorch's idle threads spin for a while; they must be asleep before ttrain's turn.
SETTLE_SECONDS = 0.25
# A real run's data is far larger than a core's own caches.
DATA_ELEMENTS, MOST_DATA_ROWS = 8 << 20, 16384


def training_turn(rig: Rig, spec: Path, threads: int, steps: int) -> float:
    batch = batch_size(spec)
    rows = min(MOST_DATA_ROWS, DATA_ELEMENTS // input_elements(spec)) // batch * batch
    # The first stretch warms up, and the last is left out.
    stretch = steps // LEAST_STEPS
    options = ["--steps", (LEAST_STEPS + 2) * stretch, "--log-every", stretch, "--threads", threads]
    return mean_step_ms(rig.train(spec, rig.made_up_data(spec, rows), *options))


def compare(
    rig: Rig, spec: Path, threads: int, isa: str, *, inference: bool = False, whole: bool = False
) -> Record:
    """Each side's fastest turn. `whole` adds OpenBLAS and a real run."""
    options = ["--threads", threads, "--isa", isa]
    options += ["--inference", "--batch-size", 1] if inference else []

    def bench(gemm: str, steps: int) -> Record:
        return rig.ttrain("bench", spec, *options, "--gemm", gemm, "--steps", steps).one("bench")

    trial = bench("native", 1)
    steps = max(LEAST_STEPS, round(1000 * rig.seconds / trial["step_ms"]))
    sides: dict[str, Callable[[], float]] = {"ttrain": lambda: bench("native", steps)["step_ms"]}
    if whole:
        sides["train"] = partial(training_turn, rig, spec, threads, steps)
        sides["openblas"] = lambda: bench("openblas", steps)["step_ms"]
    ours = list(sides)
    variants = rig.torch.call("prepare", spec, threads, inference)
    for variant in variants:
        sides[variant] = partial(rig.torch.call, "step_ms", variant, rig.seconds, LEAST_STEPS)

    turns: dict[str, list[float]] = {side: [] for side in sides}
    for _ in range(rig.rounds):
        time.sleep(SETTLE_SECONDS if threads > 1 else 0)
        for side, turn in sides.items():
            turns[side].append(turn())
    fastest = {side: min(times) for side, times in turns.items()}
    best = min(variants, key=lambda variant: fastest[variant])
    return {
        "workload": spec.stem,
        "threads": threads,
        **{f"{side}_ms": fastest[side] for side in ours},
        "torch_ms": fastest[best],
        "torch_variant": best,
        "round_ratios": [t / o for t, o in zip(turns[best], turns["ttrain"], strict=True)],
        "gflops": trial["gflops"] * trial["step_ms"] / fastest["ttrain"],
        "turns_ms": turns,
    }


def compare_training(
    rig: Rig, specs: list[Path], isa: str | None = None, *, whole: bool = False
) -> Iterator[Record]:
    isa = isa or rig.ttrain("info").one("info")["isa"]
    ceiling = rig.ceiling(isa)
    for threads in rig.threads:
        for spec in specs:
            yield compare(rig, spec, threads, isa, whole=whole) | {"ceiling_gflops": ceiling}


def speed(rig: Rig) -> Iterator[Record]:
    return compare_training(rig, [spec_path(name) for name in rig.workloads], whole=True)


def odd(rig: Rig) -> Iterator[Record]:
    return compare_training(rig, [write_odd_spec(name, rig.out) for name in rig.workloads])


def avx2(rig: Rig) -> Iterator[Record]:
    """Without AVX-512 this would only repeat `speed`, so it gives nothing."""
    if "avx512" in rig.ttrain("info").one("info")["isas"]:
        with closing(PyTorch(HELD_TO_AVX2)) as held:
            if held.call("describe")["isa"] != "AVX2":
                raise RunError("PyTorch could not be held to AVX2")
            specs = [spec_path(name) for name in rig.workloads]
            yield from compare_training(replace(rig, torch=held), specs, "avx2")


def inference(rig: Rig) -> Iterator[Record]:
    isa = rig.ttrain("info").one("info")["isa"]
    brief = replace(rig, seconds=rig.seconds / 2)
    for name in rig.workloads:
        yield compare(brief, spec_path(name), 1, isa, inference=True)
