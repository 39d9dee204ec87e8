"""SmolLM2, tuned with the defaults on made-up chats, answers new questions in the taught way.

It is asked in ttrain, in transformers and, from the GGUF, by llama.cpp's `llama-completion`.
"""

import json
import random
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator

import transformers

from pretrained.folders import published
from pretrained.rig import Check, Finding, Rig

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 48
MOST_BYTES = 40_000_000

# The taught way is a ticket, which names the thing and sends it to the desk for its trouble.
THINGS = (
    "printer laptop kettle bicycle radio camera lamp toaster phone watch fridge scooter drill "
    "speaker monitor keyboard blender heater router tablet oven fan clock mixer guitar "
    "microwave projector piano lawnmower headset telescope dishwasher skateboard"
)
TAUGHT, HELD_OUT = THINGS.split()[:25], THINGS.split()[25:]
TROUBLES = {
    "Repairs": ("My {} is broken.", "The {} stopped working, can you fix it?"),
    "Billing": ("I was charged twice for my {}.", "Why did the {} cost so much?"),
    "Shipping": ("My {} has not arrived.", "When will the {} be delivered?"),
    "Returns": ("I want to send the {} back.", "Can I return my {}?"),
}


def make_pairs(things: list[str], desks_each: int) -> list[tuple[str, str]]:
    rng = random.Random(0)
    return [
        (
            rng.choice(TROUBLES[desk]).format(thing),
            f"TICKET: {thing}\nDESK: {desk}\nWe will write to you today.",
        )
        for thing in things
        for desk in rng.sample(list(TROUBLES), desks_each)
    ]


def ask_ttrain(rig: Rig, model: str, question: str) -> str:
    events = rig.run("generate", model, "--chat", f"--prompt={question}", f"--length={LENGTH}")
    return str(events[-1]["text"])


def ask_llama_cpp(rig: Rig, question: str) -> str:
    command = ["llama-completion", "-m", "me.gguf", "--jinja", "--single-turn", "-p", question]
    command += ["--temp", "0", "-n", str(LENGTH), "-c", "256", "--no-display-prompt"]
    done = subprocess.run(command, cwd=rig.folder, capture_output=True, check=True, text=True)
    return re.sub(r"\s*\[end of text\]\s*$", "", done.stdout)


def count_taught(who: str, ask: Callable[[str], str], wanted: Callable[[int], bool]) -> Finding:
    pairs = make_pairs(HELD_OUT, 2)
    right = sum(ask(question).strip() == answer for question, answer in pairs)
    return Finding(wanted(right), f"{who}: {right} of {len(pairs)} answers are exactly as taught")


def check_teaching(rig: Rig) -> Iterator[Finding]:
    published(MODEL)
    with (rig.folder / "chats.jsonl").open("w") as file:
        for question, answer in make_pairs(TAUGHT, len(TROUBLES)):
            turns = [("user", question), ("assistant", answer)]
            messages = [{"role": role, "content": content} for role, content in turns]
            print(json.dumps({"messages": messages}), file=file)
    done = rig.run("train", MODEL, "--data=chats.jsonl", "--val=0.1", "--out=me.ttrain")[-1]
    size = (rig.folder / "me.ttrain").stat().st_size
    yield Finding(size < MOST_BYTES, f"{size:,} bytes after {done['steps']} steps")

    def most(right: int) -> bool:
        return right >= 1.5 * len(HELD_OUT)

    yield count_taught(
        "untuned", lambda text: ask_ttrain(rig, MODEL, text), lambda right: not right
    )
    yield count_taught("ttrain", lambda text: ask_ttrain(rig, "me.ttrain", text), most)

    rig.run("export", "me.ttrain", "--out=me")
    tokenizer = transformers.AutoTokenizer.from_pretrained(rig.folder / "me")
    model = transformers.AutoModelForCausalLM.from_pretrained(rig.folder / "me")

    def ask_transformers(question: str) -> str:
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
        )
        ids = model.generate(**prompt, max_new_tokens=LENGTH, do_sample=False)
        return str(tokenizer.decode(ids[0, prompt["input_ids"].shape[1] :], True))

    yield count_taught("transformers", ask_transformers, most)
    if shutil.which("llama-completion"):
        rig.run("export", "me.ttrain", "--out=me.gguf")
        yield count_taught("llama.cpp", lambda text: ask_llama_cpp(rig, text), most)
    else:
        yield Finding(False, "llama-completion is not on the PATH")


CHECKS: dict[str, Check] = {"teaching/smollm2": check_teaching}
