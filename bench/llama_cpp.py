"""llama.cpp's sides, by the programs on the PATH."""

import json
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

from bench import Record
from bench.processes import RunError
from bench.rig import Rig
from bench.sides import Sides

PROGRAMS = ("llama-bench", "llama-completion", "llama-quantize")
# For each of ttrain's instruction sets, llama.cpp's name for the least that is fair to it.
LEAST_FEATURES = {"avx2": "AVX2", "avx512": "AVX2", "neon": "NEON"}


class UnusableError(Exception):
    """There is no llama.cpp that it would be fair to measure."""


def call(*command: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    result = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        raise RunError(f"{' '.join(words)} failed:\n{result.stderr}")
    return result


def check_build(rig: Rig, model: Path) -> None:
    """Some packages are built for any x86-64, and run several times slower than llama.cpp can."""
    log = call("llama-completion", "-m", model, "-p", "A", "-n", 1, "-no-cnv").stderr
    features = re.findall(r"(\w+) = 1 \|", "".join(re.findall(r"system_info:.* CPU :(.*)", log)))
    needed = LEAST_FEATURES.get(rig.info["isa"])
    if needed and needed not in features:
        raise UnusableError(f"the llama.cpp on the PATH was built without {needed}")
    rig.note(f"llama.cpp was built with {', '.join(features)}.")


def convert(rig: Rig, model: str, formats: list[str]) -> dict[str, Path]:
    """A file in each format. The first format is the one that ttrain exports."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise UnusableError(f"the PATH has no {' or '.join(missing)}")
    files = {name: rig.scratch / f"{name}.gguf" for name in formats}
    exported = files[formats[0]]
    rig.ttrain("export", model, "--out", exported)
    check_build(rig, exported)
    for name in formats[1:]:
        call("llama-quantize", exported, files[name], name)
    return files


def turn(rig: Rig, *options: object) -> Record:
    """Milliseconds for a token. llama-bench warms up before each of its two tests."""
    reading, writing = json.loads(call("llama-bench", *options, "-r", 1, "-o", "json").stdout)
    rig.note(f"llama-bench reports build {writing['build_number']} ({writing['build_commit']}).")
    return {"reading": 1000 / reading["avg_ts"], "writing": 1000 / writing["avg_ts"]}


def sides(rig: Rig, model: Path, threads: int, prompt_tokens: int, written_tokens: int) -> Sides:
    options = ["-m", model, "-t", threads, "-p", prompt_tokens, "-n", written_tokens]
    on_the_cpu = partial(turn, rig, *options, "-ngl", 0, "-dev", "none")
    return {
        "llama.cpp": partial(on_the_cpu, "-fa", 0),
        "llama.cpp/flash attention": partial(on_the_cpu, "-fa", 1),
    }
