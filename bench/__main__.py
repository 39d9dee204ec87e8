"""Measures ttrain beside PyTorch and OpenBLAS, and saves each part's results as it ends."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bench import footprint, machine, report, tables, timing, workloads
from bench.processes import RunError
from bench.products import products
from bench.pytorch import PyTorch
from bench.rig import Rig

PARTS = {
    "speed": timing.speed,
    "memory": footprint.memory,
    "inference": timing.inference,
    "odd": timing.odd,
    "avx2": timing.avx2,
    "products": products,
    "limits": footprint.limits,
}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, required=True, help="ttrain")
    add("--products", type=Path, required=True, help="bench-products")
    add("--out", type=Path, required=True, help="the folder for results")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--workloads", nargs="+", choices=workloads.NAMES, default=list(workloads.NAMES))
    add("--threads", nargs="+", type=int, default=[1, 2], help="for both sides")
    add("--rounds", type=int, default=3, help="turns that each side takes")
    add("--seconds", type=float, default=0.2, help="the length of a turn")
    arguments = parser.parse_args()
    if not all(value > 0 for value in (arguments.seconds, arguments.rounds, *arguments.threads)):
        parser.error("--threads, --rounds and --seconds must be above 0")
    return arguments


def run_part(rig: Rig, name: str) -> bool:
    """A part that fails leaves the others to run."""
    print(f"## {name}\n", flush=True)
    try:
        setting = machine.describe(rig)
        meter = machine.LoadMeter(rig.torch.process.pid)
        rows = list(PARTS[name](rig))
    except RunError as error:
        print(f"bench: {error}", file=sys.stderr)
        return False
    part = {"machine": setting, **meter.read(), "rows": rows}
    report.save(rig.out, name, part)
    print(f"{tables.section(name, part)}\nIt took {part['seconds']:.0f} s.\n", flush=True)
    return True


def main() -> None:
    settings = vars(read_arguments())
    names = settings.pop("parts")
    settings["out"].mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings["out"]) as scratch, closing(PyTorch({})) as torch:
        rig = Rig(torch=torch, scratch=Path(scratch), **settings)
        failed = [name for name in names if not run_part(rig, name)]
    print(f"The results are in {rig.out}.")
    if failed:
        raise SystemExit(f"bench: these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
