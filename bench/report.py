"""Keeps the results in a folder. Run as a module, it stores their tables in bench/results/."""

import argparse
import json
import shutil
from pathlib import Path

from bench import Record
from bench.chart import chart
from bench.tables import COLUMNS, cells, conditions, section

CHART = "performance.svg"
ROOT = Path(__file__).parents[1]


def load(folder: Path) -> Record:
    path = folder / "results.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def save(folder: Path, name: str, part: Record) -> None:
    """Replaces one part, and keeps the others from earlier runs of the same version."""
    version = part["machine"]["ttrain"]
    parts = {key: old for key, old in load(folder).items() if old["machine"]["ttrain"] == version}
    parts[name] = part
    draft = folder / "results.json.new"
    draft.write_text(json.dumps(parts, indent=1) + "\n")
    draft.replace(folder / "results.json")
    sections = [f"## {each}\n\n{section(each, parts[each])}\n" for each in COLUMNS if each in parts]
    (folder / "results.md").write_text("\n".join(sections))
    if "speed" in parts and "memory" in parts:
        (folder / CHART).write_text(chart(parts["speed"], parts["memory"]), encoding="utf-8")


def stored_path(name: str) -> Path:
    return ROOT / "bench/results" / f"{name}.tsv"


def stored_form(name: str, part: Record) -> bytes:
    """A committed table, as bench/results.awk reads it."""
    lines = [*(f"# {note}" for note in conditions(part)), *map("\t".join, cells(name, part))]
    return "".join(f"{line}\n" for line in lines).encode()


def is_stored(name: str, part: Record) -> bool:
    return stored_path(name).read_bytes() == stored_form(name, part)


def publish(folder: Path, names: list[str] | None) -> None:
    """Stores the named parts, or all. The chart is replaced once both of its parts are stored."""
    measured = load(folder)
    parts = {name: part for name, part in measured.items() if not names or name in names}
    if not parts:
        raise SystemExit(f"{folder} holds no results; run `make bench` first")
    for name, part in parts.items():
        stored_path(name).write_bytes(stored_form(name, part))
    if all(name in measured and is_stored(name, measured[name]) for name in ("speed", "memory")):
        shutil.copyfile(folder / CHART, ROOT / "docs" / CHART)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Store a run's tables in bench/results/.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", dest="names", choices=COLUMNS)
    publish(**vars(parser.parse_args()))
