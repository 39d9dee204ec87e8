"""The parts that observe whole processes, on one thread: memory, launch, and runs under a limit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import Record
from bench.machine import versions
from bench.problems import made_up_data, training_problem
from bench.processes import Run, run
from bench.rig import Rig, training_figures
from bench.sides import OURS, Sides, best_peer, take_turns
from bench.tables import CUDA_NOTE
from bench.timing import LEAST_STEPS
from bench.workers import command
from bench.workloads import spec_path

OBSERVED_STEPS = 4
LIMITS = {"resnet8": "100M", "gpt": "64M"}
LIMITED_BATCH, LIMITED_STEPS = 256, 3


def launch_figures(training: Run) -> Record:
    return {"ms": training.first_event_ms, "bytes": training.peak_bytes}


def our_launch(rig: Rig, spec: Path, batch: Path) -> Record:
    return launch_figures(rig.train(spec, batch, "--threads", 1, "--steps", OBSERVED_STEPS))


def memory(rig: Rig) -> Iterator[Record]:
    """PyTorch takes seconds to launch, so it has one turn, in its faster memory format."""
    rig.note(versions("torch"))
    with rig.worker("pytorch", 1) as torch:
        if torch.call("has_cuda"):
            rig.note(CUDA_NOTE)
        for name in rig.workloads:
            files, expected = training_problem(rig, spec_path(name))
            spec, _, batch = files
            formats = torch.sides(torch.call("train", *files), expected, 0, LEAST_STEPS)
            faster = best_peer(take_turns(formats, 1))
            turns = take_turns({OURS: partial(our_launch, rig, spec, batch)}, rig.rounds)
            theirs = run(*command("pytorch"), faster, OBSERVED_STEPS, *files)
            inspected = rig.ttrain("inspect", spec, "--threads", 1).one("inspect")
            yield {
                "workload": name,
                "predicted_bytes": inspected["peak_bytes"],
                "data_bytes": batch.stat().st_size,
                "turns": turns | {"PyTorch": [launch_figures(theirs)]},
            }


def large_batch_turn(rig: Rig, spec: Path, *limit: str) -> Record:
    # One epoch, so that no save falls in the timed step.
    data = made_up_data(rig, spec, LIMITED_BATCH * LIMITED_STEPS)
    options = ["--threads", 1, "--batch-size", LIMITED_BATCH, "--log-every", 1]
    return training_figures(rig.train(spec, data, *options, "--steps", LIMITED_STEPS, *limit))


def limits(rig: Rig) -> Iterator[Record]:
    for name, limit in LIMITS.items():
        if name in rig.workloads:
            turn = partial(large_batch_turn, rig, spec_path(name))
            sides: Sides = {"Limited": partial(turn, "--memory-limit", limit), "Unlimited": turn}
            yield {"workload": name, "limit": limit, "turns": take_turns(sides, rig.rounds)}
