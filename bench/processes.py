"""Runs a program that prints JSON events, and observes it from outside."""

import json
import os
import subprocess
import tempfile
import time
from typing import NamedTuple

from bench import Record

# These force OpenBLAS's choice of kernel.
FORCING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class RunError(Exception):
    """A measured program failed."""


class Run(NamedTuple):
    events: list[Record]
    first_event_ms: float  # from launch
    peak_bytes: int  # resident

    def all(self, kind: str) -> list[Record]:
        return [event for event in self.events if event["event"] == kind]

    def one(self, kind: str) -> Record:
        [event] = self.all(kind)
        return event


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in FORCING_VARIABLES}


def run(*command: object) -> Run:
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as messages:
        # A child's peak starts at its parent's size, so the parent must be small: GNU time.
        timed = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *words]
        launch = time.perf_counter()
        with subprocess.Popen(
            timed, env=environment(), stdout=subprocess.PIPE, stderr=messages, text=True
        ) as process:
            assert process.stdout
            output = process.stdout.readline()
            first_event_ms = 1000 * (time.perf_counter() - launch)
            output += process.stdout.read()
        if process.returncode != 0:
            messages.seek(0)
            raise RunError(f"{' '.join(words)} failed:\n{messages.read() or output}")
        events = [json.loads(line) for line in output.splitlines()]
        return Run(events, first_event_ms, 1024 * int(peak.read()))
