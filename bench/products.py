"""The part that runs products.c."""

from collections.abc import Iterator

from bench import Record
from bench.machine import openblas_version
from bench.processes import run
from bench.rig import Rig


def products(rig: Rig) -> Iterator[Record]:
    rig.note(openblas_version(rig))
    for threads in rig.threads:
        seconds = rig.seconds * rig.rounds / 6
        result = run(rig.products, "--threads", threads, "--seconds", seconds, "--json")
        rows: dict[str, Record] = {}
        for event in result.all("product"):
            row = rows.setdefault("{m} x {n} x {k}".format(**event), {})
            row[event["form"]] = {side: event[f"{side}_gflops"] for side in ("native", "openblas")}
        for shape, forms in rows.items():
            yield {
                "shape": shape,
                "threads": threads,
                "gflops": forms,
                "ceiling": result.one("ceiling")["gflops"],
            }
