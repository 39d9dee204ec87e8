"""The far end of a worker. It is started with a thread count, and answers calls of Peer's methods,
a JSON line each."""

import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import CHECKED_STEPS, Record

# Returns the loss when it trains, and the model's output when it predicts.
Step = Callable[[], Any]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
NAP_SECONDS, MOST_NAPS = 0.01, 100


def keep_heap() -> None:
    """Otherwise glibc returns large tensors to the system, and each step faults them in again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, (1 << 31) - 1)


def wait_until_idle() -> None:
    """Threads spin for a while after their work, and would take from the next side's turn."""
    for _ in range(MOST_NAPS):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return


def training_losses(step: Step) -> list[float]:
    return [step().item() for _ in range(CHECKED_STEPS)]


def cross_entropy(logits: Any, targets: Any) -> float:
    rows = np.asarray(logits, np.float64).reshape(targets.size, -1)
    chosen = rows[np.arange(targets.size), targets.ravel()]
    return float(np.mean(np.logaddexp.reduce(rows, axis=1) - chosen))


class Peer:
    """A subclass has methods that fill `steps`, compile them and run them for the first time. Each
    returns, for every side in `steps`, the "parameters" that it trains and its first "losses"."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.steps: dict[str, Step] = {}

    def ready(self) -> None:
        """Answers once the process has started, and is idle."""

    def turn(self, side: str, seconds: float, least_steps: int) -> Record:
        """The median step, and how many cores were busy."""
        step = self.steps[side]
        times: list[float] = []
        start, used = time.perf_counter(), time.process_time()
        now = start
        while len(times) < least_steps or now < start + seconds:
            before = time.perf_counter()
            step()
            now = time.perf_counter()
            times.append(now - before)
        cores = (time.process_time() - used) / (now - start)
        return {"ms": 1000 * statistics.median(times), "cores": cores}


def serve(make_peer: Callable[[int], Peer]) -> None:
    # What a library prints goes to stderr, apart from the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    peer = make_peer(int(sys.argv[1]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        answer = getattr(peer, method)(*arguments)
        wait_until_idle()
        print(json.dumps(answer), file=answers, flush=True)
