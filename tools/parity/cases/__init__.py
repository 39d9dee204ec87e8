"""The families of cases: every module here that has CASES."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from parity.case import Case


def all_cases() -> list[Case]:
    """Named "<family>/<case>"."""
    return [
        replace(case, name=f"{family.name}/{case.name}")
        for family in iter_modules(__path__)
        for case in import_module(f"{__name__}.{family.name}").CASES
    ]
