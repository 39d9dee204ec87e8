"""Sides that take turns, so that a change in the machine's load or clock falls on all of them.

A side is a function that takes one turn and returns its figures, such as "ms" and "bytes". Less is
better in each. A side named "NAME/SETTING" is another way to run NAME, which is given its best.
"""

import statistics
from collections.abc import Callable

from bench import Record

Sides = dict[str, Callable[[], Record]]
# Each side's figures, round by round.
Turns = dict[str, list[Record]]
OURS = "ttrain"


def take_turns(sides: Sides, rounds: int) -> Turns:
    turns: Turns = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            turns[name].append(side())
    return turns


def name_of(side: str) -> str:
    return side.partition("/")[0]


def median(turns: Turns, side: str, figure: str = "ms") -> float:
    return statistics.median(turn[figure] for turn in turns[side])


def best(turns: Turns, name: str, figure: str = "ms") -> float | None:
    """The median of the best way to run `name`, if it ran."""
    ways = [side for side in turns if name_of(side) == name]
    return min((median(turns, side, figure) for side in ways), default=None)


def best_peer(turns: Turns, figure: str = "ms") -> str | None:
    peers = [side for side in turns if not side.startswith(OURS)]
    return min(peers, key=lambda side: median(turns, side, figure), default=None)


def lead(turns: Turns, side: str = OURS, figure: str = "ms") -> float | None:
    """The best peer's median over that of `side`."""
    peer = best_peer(turns, figure)
    return median(turns, peer, figure) / median(turns, side, figure) if peer else None
