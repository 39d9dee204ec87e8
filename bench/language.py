"""The parts that run a published language model: LoRA beside peft, and writing beside llama.cpp."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from statistics import median

from bench import Record, llama_cpp
from bench.machine import versions
from bench.processes import RunError
from bench.rig import Rig, training_figures
from bench.sides import OURS, Sides, Turns, take_turns

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# ttrain's --quantize, and llama.cpp's format of the same width.
FORMATS = {"none": "F16", "int8": "Q8_0", "int4": "Q4_0"}

TEXT = Path(__file__).parents[1] / "docs" / "training.md"
BATCH, TOKENS = 4, 128
# Only the middle one is timed.
LORA_STEPS = 3
# A passage has one more token than the model reads, as the last target.
PASSAGES = ["--set", "data.layout=text", "--max-tokens", TOKENS + 1]

EARLY, LATE, NEIGHBOURS = 10, 500, 5
WRITTEN_TOKENS, PROMPT_TOKENS = 64, LATE - NEIGHBOURS - 1


def beside_peers(turns: Turns, side: str) -> Turns:
    """One of ttrain's sides, as its only one."""
    peers = {name: each for name, each in turns.items() if not name.startswith(OURS)}
    return {OURS: turns[side], **peers}


def lora_turn(rig: Rig, *options: object) -> Record:
    return training_figures(rig.train(MODEL, TEXT, *options, "--steps", LORA_STEPS))


def lora(rig: Rig) -> Iterator[Record]:
    rig.note(versions("torch", "transformers", "peft"))
    rows = [
        row["ids"] for row in rig.ttrain("tokenize", MODEL, "--data", TEXT, *PASSAGES).all("tokens")
    ]
    batches = [rows[BATCH * step : BATCH * (step + 1)] for step in range(LORA_STEPS)]
    common = [*PASSAGES, "--batch-size", BATCH, "--no-shuffle", "--log-every", 1]
    # These runs also quantise the weights, which is done once.
    first_steps = {
        quantize: rig.train(MODEL, TEXT, *common, "--quantize", quantize, "--steps", 1).one("step")
        for quantize in FORMATS
    }
    parameters = rig.ttrain("inspect", MODEL).one("inspect")["trainable_parameters"]
    expected = {"name": MODEL, "parameters": parameters, "losses": [first_steps["none"]["loss"]]}
    for threads, dropout in product(rig.threads, rig.dropout):
        options = [*common, "--threads", threads, "--set", f"lora.dropout={dropout}"]
        sides: Sides = {
            f"{OURS} {quantize}": partial(lora_turn, rig, *options, "--quantize", quantize)
            for quantize in FORMATS
        }
        with rig.worker("peft_lora", threads) as wide, rig.worker("peft_lora", threads) as narrow:
            for worker, dtype in ((wide, "float32"), (narrow, "bfloat16")):
                prepared = worker.call("train", MODEL, dtype, dropout, batches)
                sides |= worker.sides(prepared, expected, 0, 1)
            turns = take_turns(sides, rig.rounds)
        for quantize in FORMATS:
            row = {"quantize": quantize, "threads": threads, "dropout": dropout}
            yield row | {
                "tokens": BATCH * TOKENS,
                "turns": beside_peers(turns, f"{OURS} {quantize}"),
            }


def arrivals(command: list[str], prompt_tokens: int, length: int) -> list[float]:
    """The milliseconds from the start at which ttrain printed each new id."""
    prompt = ",".join(str(100 + position) for position in range(prompt_tokens))
    command = [*command, f"--tokens={prompt}", f"--length={length}", "--temperature=0"]
    times: list[float] = []
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), 1 << 16):
            times += [1000 * (time.perf_counter() - start)] * chunk.count(b",")
    if process.returncode or len(times) != prompt_tokens - 1 + length:
        raise RunError(f"ttrain did not write {length} tokens")
    return times[prompt_tokens - 1 :]


def cost_of_token(number: int, times: list[float], prompt_tokens: int) -> float:
    """The median of its neighbourhood. Tokens count from 1, with the prompt's."""
    costs = dict(
        enumerate((after - before for before, after in pairwise(times)), prompt_tokens + 2)
    )
    return median(costs[at] for at in range(number - NEIGHBOURS + 1, number + NEIGHBOURS))


def generation_turn(command: list[str]) -> Record:
    """Milliseconds for a token. The start of the process is in both runs, and cancels out."""
    short = arrivals(command, 1, WRITTEN_TOKENS + 1)
    long = arrivals(command, PROMPT_TOKENS, LATE + NEIGHBOURS - PROMPT_TOKENS)
    return {
        "writing": (short[-1] - short[0]) / WRITTEN_TOKENS,
        "reading": (long[0] - short[0]) / (PROMPT_TOKENS - 1),
        "early": cost_of_token(EARLY, short, 1),
        "late": cost_of_token(LATE, long, PROMPT_TOKENS),
    }


def generation(rig: Rig) -> Iterator[Record]:
    try:
        files = llama_cpp.convert(rig, MODEL, list(FORMATS.values()))
    except llama_cpp.UnusableError as error:
        print(f"bench: {error}, so ttrain runs alone", file=sys.stderr)
        rig.note(f"llama.cpp was not measured: {error}.")
        files = {}
    for threads, (quantize, gguf) in product(rig.threads, FORMATS.items()):
        command = [str(rig.program), "generate", MODEL, f"--quantize={quantize}"]
        command.append(f"--threads={threads}")
        arrivals(command, 1, 1)  # quantises the weights, and brings them into memory
        sides: Sides = {OURS: partial(generation_turn, command)}
        if files:
            sides |= llama_cpp.sides(rig, files[gguf], threads, PROMPT_TOKENS, WRITTEN_TOKENS)
        turns = take_turns(sides, rig.rounds)
        yield {"quantize": quantize, "gguf": gguf, "threads": threads, "turns": turns}
