"""The families of cases: every module here, by its CASES."""

from dataclasses import replace
from fnmatch import fnmatchcase
from importlib import import_module
from pkgutil import iter_modules

from parity.case import Case


def find_cases(patterns: list[str]) -> list[Case]:
    """Those whose name, "<family>/<case>", matches a glob. Other families are not even built."""
    wanted = [pattern.split("/")[0] if "/" in pattern else "*" for pattern in patterns]
    return [
        replace(case, name=name)
        for family in iter_modules(__path__)
        if any(fnmatchcase(family.name, pattern) for pattern in wanted)
        for case in import_module(f"{__name__}.{family.name}").CASES
        for name in [f"{family.name}/{case.name}"]
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    ]
