"""What a token costs early and late in one run of `ttrain generate`, and how fast a prompt is read.

The command prints each id as it is drawn, so a token's time is that between two ids' arrivals.
"""

import argparse
import os
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
EARLY, LATE, NEIGHBOURS = 10, 500, 5
PROMPT_TOKENS = 256
HEADINGS = ["Threads", f"Token {EARLY}", f"Token {LATE}", "Ratio", "Writing", "Reading a prompt"]


def arrivals(command: list[str], prompt_tokens: int, length: int) -> list[float]:
    """The seconds from the start at which each new id came."""
    prompt = ",".join(str(100 + position) for position in range(prompt_tokens))
    command = [*command, f"--tokens={prompt}", f"--length={length}", "--temperature=0"]
    times: list[float] = []
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), 1 << 16):
            times += [time.perf_counter() - start] * chunk.count(b",")
    if process.returncode or len(times) != prompt_tokens - 1 + length:
        raise SystemExit(f"bench: ttrain did not write {length} tokens")
    return times[prompt_tokens - 1 :]


def measure(command: list[str]) -> tuple[float, float, float, float]:
    """Seconds: for the early and the late token, each the median of its neighbourhood, for a token
    on average, and for a token of a prompt."""
    times = arrivals(command, 1, LATE + NEIGHBOURS)
    costs = [after - before for before, after in pairwise([0.0, *times])]
    early, late = (median(costs[at - 1 - NEIGHBOURS : at + NEIGHBOURS]) for at in (EARLY, LATE))
    reading = arrivals(command, 1 + PROMPT_TOKENS, 1)[0] - times[0]
    return early, late, (times[-1] - times[0]) / (len(times) - 1), reading / PROMPT_TOKENS


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.generation", description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, required=True, help="ttrain")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--rounds", type=int, default=3, help="runs, of which the fastest is reported")
    add("model", nargs="*", help=f"the words that give ttrain its model; default: {REPOSITORY}")
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--threads and --rounds must be above 0")
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    for threads in arguments.threads:
        command = [str(arguments.program), "generate", *(arguments.model or [REPOSITORY])]
        runs = [measure([*command, f"--threads={threads}"]) for _ in range(arguments.rounds)]
        early, late, mean, reading = min(runs, key=lambda run: run[2])
        costs = [f"{1000 * early:.1f} ms", f"{1000 * late:.1f} ms", f"{late / early:.2f}"]
        speeds = [f"{1 / seconds:,.0f} tokens/s" for seconds in (mean, reading)]
        print_row([str(threads), *costs, *speeds])


if __name__ == "__main__":
    main()
