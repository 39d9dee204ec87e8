"""From a prompt or a chat, a published model writes the tokens that transformers writes."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pretrained.rig import Check, Finding, Rig
from torchspec import Options

SMOLLM2, DISTILGPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
PROMPTS = ["The three largest rivers of Europe are", "Café 😀 日本語で、"]
TURNS = ["Name the capital of Norway.", "Und wie heißt die von Dänemark? 😀"]
SYSTEM = "Answer in one short sentence."
NEW_TOKENS, PENALTY = 32, 1.3


class Writer:
    """A model and its tokenizer in transformers, taking the likeliest token in float32."""

    def __init__(self, repository: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(repository)
        self.model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)

    def continue_ids(self, prompt: list[int], penalty: float = 1) -> Options:
        """The fields that ttrain's event should have."""
        ids = torch.tensor([prompt])
        tokens = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=NEW_TOKENS,
            repetition_penalty=float(penalty),
        )[0, len(prompt) :].tolist()
        text = self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return {"prompt_tokens": prompt, "tokens": tokens, "text": text}

    def answer(self, messages: list[dict[str, str]], penalty: float = 1) -> Options:
        chat = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )
        return self.continue_ids(list(chat["input_ids"]), penalty)


def compare_event(what: str, ours: Options, theirs: Options) -> Finding:
    for key, expected in theirs.items():
        if ours[key] != expected:
            return Finding(False, f"{what}: {key} {ours[key]!r}, not {expected!r}")
    return Finding(True, f"{what}: the same {len(theirs['tokens'])} tokens, and their text")


def generate(rig: Rig, repository: str, *options: str) -> Options:
    return rig.run("generate", repository, f"--length={NEW_TOKENS}", *options)[-1]


def check_prompts(repository: str, rig: Rig) -> Iterator[Finding]:
    writer = Writer(repository)
    for prompt, penalty in zip([*PROMPTS, PROMPTS[0]], [1, 1, PENALTY], strict=True):
        ours = generate(rig, repository, f"--prompt={prompt}", f"--repetition-penalty={penalty}")
        theirs = writer.continue_ids(writer.tokenizer.encode(prompt), penalty)
        yield compare_event(f"{prompt[:12]!r} with a penalty of {penalty}", ours, theirs)


def check_chats(rig: Rig) -> Iterator[Finding]:
    writer = Writer(SMOLLM2)
    for penalty in (1, PENALTY):
        options = ["--chat", f"--prompt={TURNS[0]}", f"--repetition-penalty={penalty}"]
        theirs = writer.answer([{"role": "user", "content": TURNS[0]}], penalty)
        ours = generate(rig, SMOLLM2, *options)
        yield compare_event(f"--chat with a penalty of {penalty}", ours, theirs)

    command = [str(rig.ttrain), "chat", SMOLLM2, f"--system={SYSTEM}", f"--length={NEW_TOKENS}"]
    typed = "\n".join(TURNS).encode()
    lines = subprocess.run([*command, "--json"], input=typed, stdout=subprocess.PIPE, check=True)
    events = [json.loads(line) for line in lines.stdout.splitlines()]
    answers = [event for event in events if event["event"] == "chat"]
    messages = [{"role": "system", "content": SYSTEM}]
    for turn, ours in zip(TURNS, answers, strict=True):
        messages.append({"role": "user", "content": turn})
        theirs = writer.answer(messages)
        yield compare_event(f"a turn that reuses {ours['reused_tokens']} tokens", ours, theirs)
        messages.append({"role": "assistant", "content": theirs["text"]})


CHECKS: dict[str, Check] = {
    "generation/smollm2": partial(check_prompts, SMOLLM2),
    "generation/distilgpt2": partial(check_prompts, DISTILGPT2),
    "generation/chat": check_chats,
}
