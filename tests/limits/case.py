"""What the cases_*.py files share.

A case is a function that writes files into the current folder, which starts empty, and returns
the arguments that ttrain is run with there. Its name is the case's.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Writer = Callable[[], str]


@dataclass(frozen=True)
class Case:
    write: Writer
    status: int
    message: str  # a regular expression that the output must hold


CASES: list[Case] = []


def expect(status: int, message: str) -> Callable[[Writer], Writer]:
    def add(write: Writer) -> Writer:
        CASES.append(Case(write, status, message))
        return write

    return add


def refused(message: str) -> Callable[[Writer], Writer]:
    """For a file past a limit."""
    return expect(1, message)


def accepted(message: str = "") -> Callable[[Writer], Writer]:
    """For a file within the limits, on which a careless reader would take hours."""
    return expect(0, message)


def write(name: str, content: object) -> None:
    """Writes bytes, text, or anything else as JSON."""
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
