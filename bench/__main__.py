"""Measures ttrain beside its peers, and saves each part's results as it ends."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import footprint, language, machine, report, tables, timing, workloads
from bench.processes import RunError
from bench.products import products
from bench.rig import Rig

PARTS = {
    "speed": timing.speed,
    "memory": footprint.memory,
    "inference": timing.inference,
    "odd": timing.odd,
    "lora": language.lora,
    "generation": language.generation,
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
    add("--cache", type=Path, required=True, help="the folder for what the peers compile")
    add("--store", action="store_true", help="replace each undisturbed table in bench/results/")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--workloads", nargs="+", choices=workloads.NAMES, default=list(workloads.NAMES))
    add("--threads", nargs="+", type=int, default=[1, 2], help="for every side")
    add("--dropout", nargs="+", type=float, default=[0.0], help="of LoRA's adapters")
    add("--rounds", type=int, default=3, help="turns that each side takes")
    add("--seconds", type=float, default=0.2, help="the length of a turn")
    arguments = parser.parse_args()
    if not all(value > 0 for value in (arguments.seconds, arguments.rounds, *arguments.threads)):
        parser.error("--threads, --rounds and --seconds must be above 0")
    return arguments


def run_part(rig: Rig, name: str, *, store: bool) -> bool:
    """A part that fails leaves the others to run."""
    print(f"## {name}\n", flush=True)
    rig.notes = []
    try:
        setting = machine.describe(rig)
        meter = machine.LoadMeter()
        rows = list(PARTS[name](rig))
    except RunError as error:
        print(f"bench: {error}", file=sys.stderr)
        return False
    part = {"machine": setting, **meter.read(), "notes": rig.notes, "rows": rows}
    report.save(rig.out, name, part)
    print(f"{tables.section(name, part)}\nIt took {part['seconds']:.0f} s.\n", flush=True)
    if store and tables.was_disturbed(part):
        print(f"bench: {name} is not stored; `make bench-docs` stores it anyway", file=sys.stderr)
    elif store:
        report.publish(rig.out, [name])
    return True


def main() -> None:
    settings = vars(read_arguments())
    names, store = dict.fromkeys(settings.pop("parts")), settings.pop("store")
    settings["out"].mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings["out"]) as scratch:
        rig = Rig(scratch=Path(scratch), **settings)
        failed = [name for name in names if not run_part(rig, name, store=store)]
    print(f"The results are in {rig.out}.")
    if failed:
        raise SystemExit(f"bench: these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
