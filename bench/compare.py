"""Times a training step in ttrain and in PyTorch, side by side, on the same specs.

The two take turns, so that a change in the machine's load or clock falls on both. PyTorch runs at
its best: a fused optimizer, ReLU in place, denormals flushed, and the faster memory format.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from torchspec import Model, Objective, Options, build_optimizers, synthetic_batch

WARM_UP_STEPS = 5
LEAST_TIMED_STEPS = 10
# PyTorch's idle workers spin for a while; they must be asleep before ttrain's turn.
SETTLE_SECONDS = 0.25


class Comparison(NamedTuple):
    """Medians over the rounds, in milliseconds."""

    ttrain_ms: float
    torch_ms: float
    torch_format: str
    round_ratios: list[float]
    isa: str


def torch_step(spec: Options, *, channels_last: bool) -> Callable[[], None]:
    """One whole training step, on a fixed synthetic batch."""
    torch.manual_seed(0)
    model = Model(spec)
    objective = Objective(spec, model)
    model.activate_in_place(keep=objective.reads)
    batch = synthetic_batch(spec, model, objective)
    if channels_last:
        for tensor in [*model.parameters(), *batch]:
            if tensor.dim() == 4:
                tensor.data = tensor.data.to(memory_format=torch.channels_last)
    [optimizer] = build_optimizers(spec, model, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(objective(*batch))
        optimizer.step()

    return step


def torch_variants(spec: Options) -> dict[str, Callable[[], None]]:
    variants = {"contiguous": torch_step(spec, channels_last=False)}
    if any(parameter.dim() == 4 for parameter in Model(spec).parameters()):
        variants["channels-last"] = torch_step(spec, channels_last=True)
    return variants


def median_step_ms(step: Callable[[], None], seconds: float) -> float:
    for _ in range(WARM_UP_STEPS):
        step()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < LEAST_TIMED_STEPS or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def ttrain_bench(program: Path, spec: Path, threads: int, steps: int) -> Options:
    """The "bench" event of one run."""
    # These force OpenBLAS's choice of kernel.
    forced = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    options = ["--threads", str(threads), "--steps", str(steps), "--json"]
    result = subprocess.run(
        [program.resolve(), "bench", spec.resolve(), *options],
        env={name: value for name, value in os.environ.items() if name not in forced},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise SystemExit(f"ttrain bench failed on {spec}:\n{result.stderr}{result.stdout}")
    events: list[Options] = [json.loads(line) for line in result.stdout.splitlines()]
    return next(event for event in events if event["event"] == "bench")


def compare(spec: Path, arguments: argparse.Namespace) -> Comparison:
    variants = torch_variants(json.loads(spec.read_bytes()))
    bench = partial(ttrain_bench, arguments.ttrain, spec, arguments.threads)
    trial_ms = bench(LEAST_TIMED_STEPS)["step_ms"]
    steps = max(LEAST_TIMED_STEPS, round(1000 * arguments.seconds / trial_ms))
    events: list[Options] = []
    theirs: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(arguments.rounds):
        time.sleep(SETTLE_SECONDS)
        events.append(bench(steps))
        for name, step in variants.items():
            theirs[name].append(median_step_ms(step, arguments.seconds))
    ours = [event["step_ms"] for event in events]
    best = min(theirs, key=lambda name: statistics.median(theirs[name]))
    return Comparison(
        ttrain_ms=statistics.median(ours),
        torch_ms=statistics.median(theirs[best]),
        torch_format=best,
        round_ratios=[their / our for their, our in zip(theirs[best], ours, strict=True)],
        isa=events[0]["isa"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="+", type=Path, metavar="SPEC")
    parser.add_argument("--ttrain", type=Path, default=Path("build/ttrain"), help="the program")
    parser.add_argument("--threads", type=int, default=1, help="for both sides")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of a turn")
    arguments = parser.parse_args()
    if arguments.threads < 1 or arguments.rounds < 1:
        parser.error("--threads and --rounds must be at least 1")

    # First, so that PyTorch's workers inherit it.
    torch.set_flush_denormal(True)
    torch.set_num_threads(arguments.threads)
    print(
        f"PyTorch {torch.__version__} on {torch.backends.cpu.get_cpu_capability()}; "
        f"threads: {arguments.threads}; median ms a step over {arguments.rounds} rounds"
    )
    print(f"{'workload':<12} {'ttrain':>9} {'PyTorch':>9} {'ratio':>6}  {'by round':<12} settings")
    for spec in arguments.specs:
        result = compare(spec, arguments)
        spread = f"{min(result.round_ratios):.2f}-{max(result.round_ratios):.2f}"
        print(
            f"{spec.stem:<12} {result.ttrain_ms:9.3f} {result.torch_ms:9.3f} "
            f"{result.torch_ms / result.ttrain_ms:6.2f}  {spread:<12} "
            f"{result.isa}, {result.torch_format}",
            flush=True,
        )


if __name__ == "__main__":
    main()
