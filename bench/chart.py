"""The README's chart: speed against the fastest peer's, and peak memory beside PyTorch's."""

from collections.abc import Callable
from html import escape
from statistics import geometric_mean

from bench import Record
from bench.sides import OURS, median
from bench.tables import (
    CUDA_NOTE,
    MEMORY_RATIO,
    MIB,
    SPEED_RATIO,
    by_threads,
    setting,
    was_disturbed,
)

MARGIN, PANEL, LABELS, BARS, TOP, BAR, GAP = 20, 420, 100, 255, 84, 12, 10
BLUES, GREY, INK, FAINT = (
    ("#0b5cad", "#6fb1ee", "#123456", "#b5d8f7"),
    "#a8b0b9",
    "#1f2328",
    "#59636e",
)
TIMES = "\N{MULTIPLICATION SIGN}"

# A label and a colour, to a value for each workload.
Series = dict[tuple[str, str], dict[str, float]]


def label(x: float, y: float, words: str, size: int = 12, fill: str = INK, extra: str = "") -> str:
    return (
        f'<text x="{x:.1f}" y="{y}" font-size="{size}" fill="{fill}" {extra}>{escape(words)}</text>'
    )


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def panel(
    left: int, title: str, series: Series, show: Callable[[float], str], mark: float | None = None
) -> tuple[list[str], int]:
    """Grouped bars from zero, with a line at `mark`. Returns the shapes and where they end."""
    scale = BARS / max(mark or 0, *(max(values.values()) for values in series.values()))
    axis, y = left + LABELS, TOP
    shapes = [label(left, 32, title, 15, extra='font-weight="bold"')]
    for i, (name, colour) in enumerate(series):
        shapes += [box(left + 170 * i, 48, 10, 10, colour), label(left + 170 * i + 15, 57, name)]
    for workload in next(iter(series.values())):
        middle = y + BAR * len(series) // 2 + 4
        shapes.append(label(axis - 8, middle, workload, extra='text-anchor="end"'))
        for (_, colour), values in series.items():
            length = scale * values[workload]
            shapes.append(box(axis, y, length, BAR - 1, colour))
            end = axis + max(length, scale * (mark or 0))
            shapes.append(label(end + 4, y + BAR - 2, show(values[workload]), 11, FAINT))
            y += BAR
        y += GAP
    if mark:
        shapes.append(box(axis + scale * mark, TOP - 4, 1, y - TOP, INK))
        shapes.append(
            label(axis + scale * mark, TOP - 8, "Fastest peer", 11, extra='text-anchor="middle"')
        )
    return shapes, y


def speed_panel(left: int, rows: list[Record]) -> tuple[list[str], int]:
    series: Series = {}
    for i, (threads, group) in enumerate(by_threads(rows).items()):
        ratios = {row["workload"]: SPEED_RATIO.value(row) for row in group}
        name = f"{threads}: mean {geometric_mean(ratios.values()):.2f}{TIMES}"
        series[name, BLUES[i % len(BLUES)]] = ratios
    title = "Speed against PyTorch, torch.compile and JAX"
    return panel(left, title, series, lambda value: f"{value:.2f}{TIMES}", mark=1)


def memory_panel(left: int, memory: Record) -> tuple[list[str], int]:
    rows = memory["rows"]

    def peaks(side: str) -> dict[str, float]:
        return {row["workload"]: median(row["turns"], side, "bytes") / MIB for row in rows}

    mean = 1 / geometric_mean(map(MEMORY_RATIO.value, rows))
    series = {
        (f"ttrain: mean {mean:.1%}", BLUES[0]): peaks(OURS),
        ("PyTorch (CUDA build)" if CUDA_NOTE in memory["notes"] else "PyTorch", GREY): peaks(
            "PyTorch"
        ),
    }
    return panel(left, "Peak resident memory, MiB", series, "{:.0f}".format)


def chart(speed: Record, memory: Record) -> str:
    left, left_end = speed_panel(MARGIN, speed["rows"])
    right, right_end = memory_panel(MARGIN + PANEL, memory)
    width, height = 2 * (MARGIN + PANEL), max(left_end, right_end) + 32
    note = "A disturbed run." if was_disturbed(speed) else "Means are geometric."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif">',
            "<title>ttrain's training speed and peak memory, beside its peers'</title>",
            box(0, 0, width, height, "#ffffff"),
            *left,
            *right,
            label(MARGIN, height - 14, f"{note} {setting(speed)}", 11, FAINT),
            "</svg>\n",
        ]
    )
