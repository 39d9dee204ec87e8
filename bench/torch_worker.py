"""PyTorch's side, at its best: a fused optimizer, ReLU in place, denormals flushed, and a choice
of memory formats from which the caller takes the fastest.

With no arguments it serves calls of Worker's methods, a JSON line each. With SPEC VARIANT STEPS it
only trains, so that its launch and its memory can be observed.
"""

import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bench import Record
from torchspec import Model, Objective, build_optimizers, synthetic_batch

Step = Callable[[], object]
WARM_UP_STEPS = 5


def read_spec(path: str, rows: int | None = None) -> Record:
    spec: Record = json.loads(Path(path).read_bytes())
    if rows:
        spec["train"]["batch_size"] = rows
    return spec


def build(spec: Record, layout: str) -> tuple[Model, Objective, list[torch.Tensor]]:
    torch.manual_seed(0)
    model = Model(spec)
    objective = Objective(spec, model)
    model.activate_in_place(keep=objective.reads)
    batch = synthetic_batch(spec, model, objective)
    if layout == "channels-last":
        for tensor in [*model.parameters(), *batch]:
            if tensor.dim() == 4:
                tensor.data = tensor.data.to(memory_format=torch.channels_last)
    return model, objective, batch


def layouts(spec: Record) -> list[str]:
    convolves = any(parameter.dim() == 4 for parameter in Model(spec).parameters())
    return ["contiguous", "channels-last"] if convolves else ["contiguous"]


def training_step(spec: Record, layout: str) -> Step:
    model, objective, batch = build(spec, layout)
    [optimizer] = build_optimizers(spec, model, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(objective(*batch))
        optimizer.step()

    return step


def fold_batch_norms(model: Model) -> None:
    """Into the convolutions that only they read."""
    steps = model._network.steps
    first = len(model._network.samples) - len(steps)
    readers = Counter(value for step in steps for value in step.reads)
    for i, (norm, (value, *_)) in enumerate(steps):
        if isinstance(norm, nn.BatchNorm2d) and value >= first and readers[value] == 1:
            maker = steps[value - first]
            if isinstance(maker.layer, nn.Conv2d):
                steps[value - first] = maker._replace(layer=fuse_conv_bn_eval(maker.layer, norm))
                steps[i] = steps[i]._replace(layer=nn.Identity())


def inference_step(spec: Record, layout: str) -> Step:
    model, _, batch = build(spec, layout)
    fold_batch_norms(model.eval())
    return partial(model.compile_outputs([None]), *batch[: len(spec["inputs"])])


class Worker:
    def __init__(self) -> None:
        self.variants: dict[str, Step] = {}
        self.inference = False

    def describe(self) -> Record:
        return {
            "version": torch.__version__,
            "isa": torch.backends.cpu.get_cpu_capability(),
            "cuda": torch.version.cuda is not None,
        }

    def write_data(self, path: str, rows: int, out: str) -> None:
        spec = read_spec(path, rows)
        _, _, batch = build(spec, "contiguous")
        arrays: Record = dict(zip([*spec["inputs"], "y"], map(np.asarray, batch), strict=False))
        np.savez(out, **arrays)

    def prepare(self, path: str, threads: int, inference: bool) -> list[str]:
        torch.set_num_threads(threads)
        spec = read_spec(path, 1 if inference else None)
        make_step = inference_step if inference else training_step
        self.variants = {layout: make_step(spec, layout) for layout in layouts(spec)}
        self.inference = inference
        for variant in self.variants:
            self.step_ms(variant, 0, WARM_UP_STEPS)
        return list(self.variants)

    def step_ms(self, variant: str, seconds: float, least_steps: int) -> float:
        """The median of one turn, after a step that refills the caches."""
        step = self.variants[variant]
        times: list[float] = []
        with torch.inference_mode(self.inference):
            step()
            deadline = time.perf_counter() + seconds
            while len(times) < least_steps or time.perf_counter() < deadline:
                start = time.perf_counter()
                step()
                times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)


def serve() -> None:
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)


def train_alone(path: str, layout: str, steps: str) -> None:
    torch.set_num_threads(1)
    step = training_step(read_spec(path), layout)
    print(json.dumps({"event": "start"}), flush=True)
    for _ in range(int(steps)):
        step()


if __name__ == "__main__":
    # First, so that PyTorch's threads inherit it.
    torch.set_flush_denormal(True)
    if sys.argv[1:]:
        train_alone(*sys.argv[1:])
    else:
        serve()
