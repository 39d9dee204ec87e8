"""PyTorch, eager and compiled, at its best: a fused optimizer, ReLU in place, denormals flushed,
and for convolutions both memory formats.

With THREADS it is a worker. With SIDE STEPS SPEC WEIGHTS BATCH it only trains, on one thread, so
that its launch and its memory can be observed.
"""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import fx, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bench import Record
from bench.peers.serving import Peer, Step, cross_entropy, keep_heap, serve, training_losses
from torchspec import Model, build_optimizers

EAGER, CHANNELS_LAST, COMPILED = "PyTorch", "PyTorch/channels-last", "Compiled"
LEAVE_EAGER: Callable[..., Any] = torch.compiler.disable


class Problem:
    """A spec's model with ttrain's weights, and a batch, in the memory format of `side`."""

    def __init__(self, side: str, spec: str, weights: str, batch: str) -> None:
        self.spec: Record = json.loads(Path(spec).read_bytes())
        self.model = Model(self.spec)
        self.model.load_state_dict(load_file(weights))
        self.model.activate_in_place(keep=[None])
        self.x, self.y = (torch.from_numpy(np.load(batch)[name]) for name in "xy")
        if side != EAGER:
            for tensor in [*self.model.parameters(), self.x]:
                if tensor.dim() == 4:
                    tensor.data = tensor.data.to(memory_format=torch.channels_last)

    def forward(self, *, with_loss: bool, compiled: bool = False) -> Callable[..., Any]:
        """A line for each layer, as a person would write it. In a loop over the layers, one that
        torch.compile leaves to eager mode, such as an LSTM, would take the others along."""
        graph, layers = fx.Graph(), {}
        values = [graph.placeholder("x")]
        targets = graph.placeholder("y") if with_loss else None
        for number, (layer, reads) in enumerate(self.model._network.steps):
            # torch.compile declines recurrent layers, and stumbles over a subclass of one.
            declined = compiled and isinstance(layer, nn.RNNBase)
            layers[f"layer{number}"] = LEAVE_EAGER(layer) if declined else layer
            values.append(graph.call_module(f"layer{number}", tuple(values[i] for i in reads)))
        graph.output(graph.call_function(loss, (values[-1], targets)) if with_loss else values[-1])
        module = fx.GraphModule(layers, graph)
        return torch.compile(module, dynamic=False) if compiled else module

    def training_step(self, *, compiled: bool) -> Step:
        objective = self.forward(with_loss=True, compiled=compiled)
        [optimizer] = build_optimizers(self.spec, self.model, fused=True)

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            value = objective(self.x, self.y)
            torch.autograd.backward(value)
            optimizer.step()
            return value

        return step

    def fold_batch_norms(self) -> None:
        """Into the convolutions that only they read."""
        steps = self.model.eval()._network.steps
        readers = Counter(value for step in steps for value in step.reads)
        for i, (norm, (value, *_)) in enumerate(steps):
            if isinstance(norm, nn.BatchNorm2d) and value > 0 and readers[value] == 1:
                maker = steps[value - 1]
                if isinstance(maker.layer, nn.Conv2d):
                    steps[value - 1] = maker._replace(layer=fuse_conv_bn_eval(maker.layer, norm))
                    steps[i] = steps[i]._replace(layer=nn.Identity())

    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())


def loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(logits.flatten(0, -2), targets.flatten())


def eager_sides(batch: str) -> list[str]:
    return [EAGER, CHANNELS_LAST] if np.load(batch)["x"].ndim == 4 else [EAGER]


class PyTorch(Peer):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        keep_heap()
        torch.set_num_threads(threads)
        self.predicts = self.compiles = False

    def also_compile(self) -> None:
        self.compiles = True

    def has_cuda(self) -> bool:
        return torch.version.cuda is not None

    def isa(self) -> str:
        return torch.backends.cpu.get_cpu_capability()

    def train(self, spec: str, weights: str, batch: str) -> Record:
        self.steps, self.predicts, checks = {}, False, {}
        if self.compiles:
            torch.compiler.reset()
        for side in eager_sides(batch) + [COMPILED] * self.compiles:
            problem = Problem(side, spec, weights, batch)
            self.steps[side] = step = problem.training_step(compiled=side == COMPILED)
            checks[side] = {"parameters": problem.parameters(), "losses": training_losses(step)}
        return checks

    def predict(self, spec: str, weights: str, batch: str) -> Record:
        self.steps, self.predicts, checks = {}, True, {}
        for side in eager_sides(batch):
            problem = Problem(side, spec, weights, batch)
            problem.fold_batch_norms()
            self.steps[side] = step = partial(problem.forward(with_loss=False), problem.x)
            checks[side] = {"losses": [cross_entropy(step().detach(), problem.y.numpy())]}
        return checks

    def export(self, spec: str, weights: str, batch: str, out: str) -> None:
        problem = Problem(EAGER, spec, weights, batch)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(problem.model, (problem.x,), out, input_names=["x"], dynamo=False)

    def turn(self, side: str, seconds: float, least_steps: int) -> Record:
        with torch.inference_mode(self.predicts):
            return super().turn(side, seconds, least_steps)


def train_alone(side: str, steps: str, spec: str, weights: str, batch: str) -> None:
    torch.set_num_threads(1)
    step = Problem(side, spec, weights, batch).training_step(compiled=False)
    print(json.dumps({"event": "start"}), flush=True)
    for _ in range(int(steps)):
        step()


if __name__ == "__main__":
    # First, so that PyTorch's threads inherit it.
    torch.set_flush_denormal(True)
    if sys.argv[2:]:
        train_alone(*sys.argv[1:])
    else:
        serve(PyTorch)
