"""Keeps the results in a folder. Run as a module, it copies them into the documentation."""

import argparse
import json
import re
import shutil
from pathlib import Path

from bench import Record
from bench.chart import chart
from bench.tables import COLUMNS, section

CHART = "performance.svg"
MARKED = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def load(folder: Path) -> Record:
    path = folder / "results.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def save(folder: Path, name: str, part: Record) -> None:
    """Replaces one part, and keeps the others from earlier runs."""
    parts = load(folder) | {name: part}
    draft = folder / "results.json.new"
    draft.write_text(json.dumps(parts, indent=1) + "\n")
    draft.replace(folder / "results.json")
    sections = [f"## {each}\n\n{section(each, parts[each])}\n" for each in COLUMNS if each in parts]
    (folder / "results.md").write_text("\n".join(sections))
    if "speed" in parts and "memory" in parts:
        (folder / CHART).write_text(chart(parts["speed"], parts["memory"]), encoding="utf-8")


def publish(folder: Path, page: Path) -> None:
    parts = load(folder)
    if not parts:
        raise SystemExit(f"{folder} holds no results; run `make bench` first")

    def fill(marked: re.Match[str]) -> str:
        opening, name, closing = marked.groups()
        if name not in parts:
            return marked[0]
        return f"{opening}\n{section(name, parts[name])}\n\n{closing}"

    page.write_text(MARKED.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")
    if (folder / CHART).exists():
        shutil.copyfile(folder / CHART, page.parent / CHART)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Copy results into a page's marked places.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("page", type=Path)
    publish(**vars(parser.parse_args()))
