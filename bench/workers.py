"""The near end of a process from peers/. It takes seconds to start, so it serves many workloads."""

import json
import math
import subprocess
import sys
from functools import partial
from typing import Any, Self

from bench import Record
from bench.processes import RunError, environment
from bench.sides import Sides

LOSS_TOLERANCE = {"rel_tol": 0.02, "abs_tol": 0.001}
SPARE_CORES = 0.25


def command(module: str) -> list[str]:
    return [sys.executable, "-m", f"bench.peers.{module}"]


def check(side: str, found: Record, expected: Record) -> None:
    """A peer that computes something else than ttrain is not timed."""
    if "parameters" in expected and found["parameters"] != expected["parameters"]:
        counts = f"{found['parameters']} parameters, and ttrain {expected['parameters']}"
        raise RunError(f"{expected['name']}: {side} trains {counts}")
    pairs = zip(found["losses"], expected["losses"], strict=True)
    if not all(math.isclose(theirs, ours, **LOSS_TOLERANCE) for theirs, ours in pairs):
        losses = f"{found['losses']}, and ttrain {expected['losses']}"
        raise RunError(f"{expected['name']}: {side} has the losses {losses}")


class Worker:
    def __init__(self, module: str, threads: int, variables: dict[str, str]) -> None:
        self.module, self.threads = module, threads
        self.process = subprocess.Popen(
            [*command(module), str(threads)],
            env=environment() | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, *arguments: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        if self.process.poll() is None:
            print(json.dumps([method, *arguments], default=str), file=self.process.stdin)
            self.process.stdin.flush()
            if answer := self.process.stdout.readline():
                return json.loads(answer)
        raise RunError(f"the worker {self.module} ended before it answered {method}")

    def turn(self, side: str, seconds: float, least_steps: int) -> Record:
        figures = self.call("turn", side, seconds, least_steps)
        if figures["cores"] > self.threads + SPARE_CORES:
            raise RunError(f"{side} kept {figures['cores']:.1f} cores busy, of {self.threads}")
        return figures

    def sides(self, prepared: Record, expected: Record, seconds: float, least_steps: int) -> Sides:
        """`prepared` is the answer of the method that made them, and `expected` is ttrain's."""
        for side, found in prepared.items():
            check(side, found, expected)
        return {side: partial(self.turn, side, seconds, least_steps) for side in prepared}
