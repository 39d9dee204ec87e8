"""Results as tables of text."""

from collections.abc import Callable
from operator import itemgetter
from statistics import geometric_mean
from typing import Any, NamedTuple

from bench import Record
from bench.sides import OURS, best, best_peer, lead, median

MIB = 1 << 20
DISTURBED_SHARE = 0.05
CUDA_NOTE = "This PyTorch is a CUDA build: a CPU build is smaller and starts sooner."


def figure(value: float) -> str:
    """Three digits, or as many as stand before the point."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


class Column(NamedTuple):
    """Its value is None where a side did not run."""

    title: str
    value: Callable[[Record], Any]
    show: Callable[[Any], str] = figure
    averaged: bool = False

    def cell(self, row: Record) -> str:
        value = self.value(row)
        return "-" if value is None else self.show(value)


def show_mebibytes(count: float) -> str:
    return f"{count / MIB:.1f}"


def text(title: str, key: str) -> Column:
    return Column(title, itemgetter(key), str)


def milliseconds(title: str, name: str | None = None, key: str = "ms") -> Column:
    return Column(f"{title}, ms", lambda row: best(row["turns"], name or title, key))


def mebibytes(name: str) -> Column:
    return Column(f"{name}, MiB", lambda row: best(row["turns"], name, "bytes"), show_mebibytes)


def tokens_a_second(title: str, name: str, key: str = "ms") -> Column:
    def value(row: Record) -> float | None:
        ms = best(row["turns"], name, key)
        return ms and 1000 * row.get("tokens", 1) / ms

    return Column(title, value)


def ratio(side: str = OURS, key: str = "ms", *, averaged: bool = True) -> Column:
    """The best peer's figure over that of `side`."""
    return Column("Ratio", lambda row: lead(row["turns"], side, key), "{:.2f}".format, averaged)


def quotient(title: str, over: Column, under: Column) -> Column:
    return Column(title, lambda row: over.value(row) / under.value(row), "{:.2f}".format)


def share(title: str, gflops: Callable[[Record], float]) -> Column:
    def value(row: Record) -> float:
        return gflops(row) / (row["ceiling"] * row["threads"])

    return Column(title, value, "{:.0%}".format, averaged=True)


def spread(row: Record) -> str:
    turns = row["turns"]
    pairs = zip(turns[best_peer(turns)], turns[OURS], strict=True)
    ratios = [theirs["ms"] / ours["ms"] for theirs, ours in pairs]
    return f"{min(ratios):.2f}-{max(ratios):.2f}"


def step_columns(*peers: str) -> list[Column]:
    times = [milliseconds(name) for name in (*peers, OURS)]
    columns = [WORKLOAD, *times, SPEED_RATIO, Column("By round", spread, str)]
    if len(peers) > 1:
        columns.append(quotient(f"Over {peers[0]}", times[0], times[-1])._replace(averaged=True))
    return columns


def token_columns(key: str) -> list[Column]:
    speeds = [tokens_a_second(f"{name} {key}", name, key) for name in ("llama.cpp", OURS)]
    return [*speeds, ratio(key=key, averaged=False)]


def product_columns(form: str) -> list[Column]:
    def value(row: Record) -> float:
        return row["gflops"][form]["native"] / row["gflops"][form]["openblas"]

    return [
        Column(f"{form}, GFLOP/s", lambda row: row["gflops"][form]["native"]),
        Column("Ratio", value, "{:.2f}".format, averaged=True),
    ]


WORKLOAD = text("Workload", "workload")
THREADS = text("Threads", "threads")
QUANTIZE = text("`--quantize`", "quantize")
SPEED_RATIO, MEMORY_RATIO = ratio(), ratio(key="bytes")
OF_CEILING = share("Of ceiling", lambda row: median(row["turns"], OURS, "gflops"))
TRAINING = [*step_columns("PyTorch", "Compiled", "JAX"), OF_CEILING]
PEFT = ("peft float32", "peft bfloat16")
EARLY, LATE = milliseconds("Token 10", OURS, "early"), milliseconds("Token 500", OURS, "late")
LIMITED, UNLIMITED = milliseconds("Limited"), milliseconds("Unlimited")
COLUMNS = {
    "speed": [
        *TRAINING,
        milliseconds("`train`", "ttrain train"),
        ratio("ttrain train"),
        milliseconds("On OpenBLAS", "ttrain on OpenBLAS"),
        ratio("ttrain on OpenBLAS"),
    ],
    "memory": [
        WORKLOAD,
        mebibytes("PyTorch"),
        mebibytes(OURS),
        MEMORY_RATIO,
        Column("`inspect`, MiB", itemgetter("predicted_bytes"), show_mebibytes),
        Column("Data, MiB", itemgetter("data_bytes"), show_mebibytes),
        milliseconds("PyTorch's launch", "PyTorch"),
        milliseconds("ttrain's launch", OURS),
    ],
    "inference": step_columns("PyTorch", "ONNX Runtime"),
    "odd": TRAINING,
    "lora": [
        QUANTIZE,
        Column("Dropout", itemgetter("dropout"), "{:g}".format),
        *(tokens_a_second(f"{name}, tokens/s", name) for name in (*PEFT, OURS)),
        ratio(averaged=False),
        Column("By round", spread, str),
        *map(mebibytes, (*PEFT, OURS)),
    ],
    "generation": [
        QUANTIZE,
        text("GGUF", "gguf"),
        *token_columns("writing"),
        *token_columns("reading"),
        EARLY,
        LATE,
        quotient("Growth", LATE, EARLY),
    ],
    "avx2": [*step_columns("PyTorch"), OF_CEILING],
    "products": [
        text("m x n x k", "shape"),
        *(column for form in ("NN", "NT", "TN") for column in product_columns(form)),
        share("NN of ceiling", lambda row: row["gflops"]["NN"]["native"]),
    ],
    "limits": [
        WORKLOAD,
        text("Limit", "limit"),
        mebibytes("Limited"),
        mebibytes("Unlimited"),
        LIMITED,
        UNLIMITED,
        quotient("Ratio", LIMITED, UNLIMITED)._replace(averaged=True),
    ],
}


def by_threads(rows: list[Record]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for row in rows:
        threads = row.get("threads", 1)
        groups.setdefault(f"{threads} thread{'s' * (threads > 1)}", []).append(row)
    return groups


def setting(part: Record) -> str:
    machine = part["machine"]
    return (
        f"{machine['cpu']}, {machine['cores']} cores with {machine['isa']}; "
        f"ttrain {machine['ttrain']}; {machine['date']}"
    )


def was_disturbed(part: Record) -> bool:
    return part["others_share"] > DISTURBED_SHARE


def cells(name: str, part: Record) -> list[list[str]]:
    """A header, then each thread count's rows and their means. Empty if nothing was measured."""
    groups = by_threads(part["rows"]).values()
    if not groups:
        return []
    first, *others = COLUMNS[name]
    if len(groups) > 1 or part["rows"][0].get("threads", 1) > 1:
        others.insert(0, THREADS)
    lines = [[column.title for column in (first, *others)]]
    for rows in groups:
        lines += [[column.cell(row) for column in (first, *others)] for row in rows]
        if any(column.averaged for column in others):
            lines.append(["Geometric mean", *(mean(column, rows) for column in others)])
    return lines


def mean(column: Column, rows: list[Record]) -> str:
    if column is THREADS:
        return str(rows[0]["threads"])
    return column.show(geometric_mean(map(column.value, rows))) if column.averaged else ""


def conditions(part: Record) -> list[str]:
    """Sentences on the machine, the versions and the load."""
    if not part["rows"]:
        return [f"Not measured: it does not apply to this run on {part['machine']['cpu']}."]
    notes = [f"{setting(part)}.", *part["notes"]]
    if ceiling := part["rows"][0].get("ceiling"):
        notes.append(f"The ceiling is {ceiling:.0f} GFLOP/s a core.")
    notes.append(f"Other processes took {part['others_share']:.1%} of the machine's CPU time.")
    if was_disturbed(part):
        notes.append("**This run was disturbed.**")
    return notes


def section(name: str, part: Record) -> str:
    """One part's table and conditions, as Markdown."""
    lines = [f"| {' | '.join(row)} |" for row in cells(name, part)]
    if lines:
        lines.insert(1, "|" + "---|" * (lines[0].count("|") - 1))
        lines.append("")
    return "\n".join([*lines, *conditions(part)])
