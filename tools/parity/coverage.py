"""What ttrain offers, by its own schema, and what the cases use of it."""

import json
from collections.abc import Iterable
from pathlib import Path

from parity.case import Case
from parity.program import call
from torchspec import Options


def offered(ttrain: Path) -> set[str]:
    """Each type, as "layer.linear", and each of its options, as "layer.linear:bias"."""
    definitions = json.loads(call(ttrain, "schema"))["definitions"]
    types = {name: definition for name, definition in definitions.items() if "." in name}
    return set(types) | {
        f"{name}:{key}"
        for name, definition in types.items()
        for key, rule in definition["properties"].items()
        if isinstance(rule, dict)
    }


def used(spec: Options) -> set[str]:
    """In the same form."""
    lists = [spec, *spec.get("blocks", {}).values()]
    entries = [("layer", entry) for holder in lists for entry in holder["layers"]]
    entries += [(key, spec[key]) for key in ("loss", "optimizer", "schedule") if key in spec]
    return {
        f"{family}.{entry['type']}{suffix}"
        for family, entry in entries
        for suffix in ["", *(f":{key}" for key in entry)]
    }


def uncovered(cases: Iterable[Case], ttrain: Path) -> list[str]:
    return sorted(offered(ttrain).difference(*(used(case.spec) for case in cases)))
