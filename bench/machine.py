"""Where and when a part ran, with which versions, and how much else ran beside it."""

import os
import re
import time
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bench import Record
from bench.processes import RunError
from bench.rig import Rig


def cpu_name(info: Record) -> str:
    """`info` is ttrain's event. A virtual machine often hides the CPU's name, but not its model."""
    numbers = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)", Path("/proc/cpuinfo").read_text())
    return info["cpu"] + (f" (family {numbers[1]}, model {numbers[2]})" if numbers else "")


def describe(rig: Rig) -> Record:
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "cpu": cpu_name(rig.info),
        "cores": os.cpu_count(),
        "isa": rig.info["isa"],
        "ttrain": rig.info["version"],
        "rounds": rig.rounds,
        "turn_seconds": rig.seconds,
    }


def versions(*packages: str) -> str:
    try:
        return f"With {', '.join(f'{name} {version(name)}' for name in packages)}."
    except PackageNotFoundError as error:
        raise RunError(
            f"this Python lacks {error.name}; see tools/requirements/bench.txt"
        ) from None


def openblas_version(rig: Rig) -> str:
    return f"{rig.ttrain('info', '--gemm', 'openblas').one('info')['blas']}."


class LoadMeter:
    """Measures from its creation. Our children count as ours once they have ended."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.before = self.ticks()

    def ticks(self) -> tuple[int, int]:
        """Those of other processes (a hypervisor's other guests too), and all, over every core."""
        totals = Path("/proc/stat").read_text().split()[1:9]
        user, nice, system, _, _, _, _, stolen = map(int, totals)
        fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
        ours = sum(map(int, fields[11:15]))
        return user + nice + system + stolen - ours, sum(map(int, totals))

    def read(self) -> Record:
        others, total = (now - then for now, then in zip(self.ticks(), self.before, strict=True))
        return {
            "seconds": time.monotonic() - self.start,
            "others_share": max(0, others) / max(1, total),
        }
