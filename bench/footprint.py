"""The parts that observe whole processes, on one thread: memory, launch, and runs under a limit."""

import statistics
from collections.abc import Iterator

from bench import Record
from bench.processes import Run, run
from bench.pytorch import WORKER
from bench.rig import Rig, batch_size, mean_step_ms
from bench.timing import LEAST_STEPS
from bench.workloads import spec_path

LIMITS = {"resnet8": "100M", "gpt": "64M"}
LIMITED_BATCH, LIMITED_STEPS = 256, 3


def memory(rig: Rig) -> Iterator[Record]:
    for name in rig.workloads:
        spec = spec_path(name)
        data = rig.made_up_data(spec, batch_size(spec))
        options = ["--threads", 1, "--steps", LEAST_STEPS]
        ours = [rig.train(spec, data, *options) for _ in range(rig.rounds)]
        layouts = rig.torch.call("prepare", spec, 1, False)
        layout = min(layouts, key=lambda each: rig.torch.call("step_ms", each, 0, LEAST_STEPS))
        theirs = run(*WORKER, spec, layout, LEAST_STEPS)
        inspected = rig.ttrain("inspect", spec, "--threads", 1).one("inspect")
        yield {
            "workload": name,
            "predicted_bytes": inspected["peak_bytes"],
            "data_bytes": data.stat().st_size,
            "ttrain_bytes": max(each.peak_bytes for each in ours),
            "torch_bytes": theirs.peak_bytes,
            "ttrain_launch_ms": statistics.median(each.first_event_ms for each in ours),
            "torch_launch_ms": theirs.first_event_ms,
        }


def limits(rig: Rig) -> Iterator[Record]:
    for name, limit in LIMITS.items():
        if name not in rig.workloads:
            continue
        spec = spec_path(name)
        # One epoch, so that no save falls in the timed step.
        data = rig.made_up_data(spec, LIMITED_BATCH * LIMITED_STEPS)
        options = ["--threads", 1, "--batch-size", LIMITED_BATCH, "--log-every", 1]
        options += ["--steps", LIMITED_STEPS]
        runs: dict[str, list[Run]] = {"limited": [], "unlimited": []}
        for _ in range(rig.rounds):
            runs["limited"].append(rig.train(spec, data, *options, "--memory-limit", limit))
            runs["unlimited"].append(rig.train(spec, data, *options))
        row: Record = {"workload": name, "limit": limit}
        for side, turns in runs.items():
            row[f"{side}_ms"] = min(map(mean_step_ms, turns))
            row[f"{side}_bytes"] = max(turn.peak_bytes for turn in turns)
        yield row
