"""Chats as `ttrain tokenize` gives them, against apply_chat_template and jinja2.

CHAT_TEMPLATES may name a folder of published templates, as NAME.jinja, to check as well.
"""

import itertools
import json
import os
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import tokenizers
import transformers
from tokenizers import decoders, normalizers, pre_tokenizers

from parity.program import ProgramError
from pretrained import expressions
from pretrained.rig import Check, Finding, Rig
from torchspec import Options

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FIXED_DATE = "26 Jul 2024"  # what Llama 3.2's template says when it has no clock

TEMPLATES = {
    "brackets": "{% for m in messages if m.role != 'system' %}{% if m.role == 'assistant' %}"
    "{{ ' ' + m.content.strip() + ' ' + eos_token }}{% else %}"
    "{{ bos_token + '[Q] ' + m.content | trim + ' [/Q]' }}{% endif %}{% endfor %}",
    "forgetful": "{% for m in messages %}<|turn|>{{ m.role }}\n"
    "{% if loop.last and m.role == 'assistant' %}{{ m.content }}"
    "{% else %}{{ m.content.split('</think>')[-1] }}{% endif %}"
    "{{ m.tool_calls | tojson if m.tool_calls }}<|done|>\n{% endfor %}"
    "{{ '<|turn|>assistant\\n' if add_generation_prompt }}",
}
WORDS = ["the", "answer", "is", "Paris", "naïve", "你好", "🙂", "42", "3.14", "user", "assistant"]
WORDS += ["[/INST]", "{{ x }}", '"', "'", "\\", ",", ".", "\n", "\n\n", "  ", "\t"]
TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Today's, in °C",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "Where"}},
            "required": ["city"],
        },
    },
}


def make_chat(chance: random.Random, planted: str, with_tools: bool) -> Options:
    """Each text of the chat holds `planted`."""

    def text() -> str:
        words = [*chance.choices(WORDS, k=chance.randrange(8)), f"x{planted}y"]
        chance.shuffle(words)
        return " ".join(words)

    messages: list[Options] = [{"role": "system", "content": text()}] * (chance.random() < 0.4)
    for _ in range(chance.randint(1, 4)):
        messages.append({"role": "user", "content": text()})
        if with_tools:
            arguments = {"city": text(), text(): [1.0, 2, 1e-7, 2**60, None, True]}
            call = {"type": "function", "function": {"name": "weather", "arguments": arguments}}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "content": text()})
        thought = f"<think>\n{text()}\n</think>\n\n" * (chance.random() < 0.3)
        messages.append({"role": "assistant", "content": thought + text()})
    return {"messages": messages} | ({"tools": [TOOL | {"note": text()}]} if with_tools else {})


def make_tokenizer(template: str, byte_level: bool) -> Any:
    """A small one in GPT-2's manner or in Llama 2's, with the template's special tokens."""
    model = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=not byte_level))
    spelled = [f"<0x{byte:02X}>" for byte in range(256)] * (not byte_level)
    if byte_level:
        model.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        model.decoder = decoders.ByteLevel()
    else:
        model.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=spelled,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet() * byte_level,
        show_progress=False,
    )
    model.train_from_iterator(WORDS + [f" {word}" for word in WORDS], trainer)
    document = json.loads(model.to_str()) | {"added_tokens": []}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(document)),
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=sorted(set(re.findall(r"<\|\w+\|>|<\w+_of_\w+>", template))),
        chat_template=template,
    )


def save_model(rig: Rig, tokenizer: Any) -> Path:
    folder = rig.folder / "model"
    if not folder.exists():
        config = transformers.LlamaConfig(
            vocab_size=1024,
            hidden_size=8,
            intermediate_size=8,
            num_hidden_layers=1,
            num_attention_heads=2,
            max_position_embeddings=131072,
            bos_token_id=None,
            eos_token_id=None,
        )
        transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def tokenize(rig: Rig, model: str | Path, chats: list[Options]) -> list[Options]:
    (rig.folder / "chats.jsonl").write_text("".join(json.dumps(chat) + "\n" for chat in chats))
    events = rig.run("tokenize", model, "--data=chats.jsonl")
    return [event for event in events if event["event"] == "tokens"]


def render(tokenizer: Any, chat: Options, count: int | None = None, prompts: bool = False) -> str:
    text: str = tokenizer.apply_chat_template(
        chat["messages"][:count],
        tools=chat.get("tools"),
        add_generation_prompt=prompts,
        tokenize=False,
        date_string=FIXED_DATE,
    )
    return text


def scores_answers(tokenizer: Any, chat: Options, row: Options) -> bool:
    """Whether each run of scored tokens is what the model would have to generate at that turn.

    A template may later drop the start of an answer, and a token may span a header's last space.
    """
    text = render(tokenizer, chat)
    offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    groups = itertools.groupby(zip(row["scored"], offsets, strict=True), lambda pair: pair[0])
    runs = [[span for _, span in group] for scored, group in groups if scored]
    turns = [i for i, message in enumerate(chat["messages"]) if message["role"] == "assistant"]
    if len(runs) != len(turns):
        return False
    marker = re.compile("|".join(map(re.escape, tokenizer.all_special_tokens)))
    for run, turn in zip(runs, turns, strict=True):
        prompt, answered = render(tokenizer, chat, turn, True), render(tokenizer, chat, turn + 1)
        shared = next(n for n in range(len(prompt), -1, -1) if answered.startswith(prompt[:n]))
        answer = answered[shared:]
        end = marker.search(answer)
        wanted = answer[: end.end() if end else None].lstrip()
        found = text[run[0][0] : run[-1][1]].lstrip()
        kept = wanted if text.startswith(answered) else wanted.split("</think>")[-1].lstrip()
        if found not in (wanted, kept):
            return False
    return True


def compare_chats(rig: Rig, model: str | Path, tokenizer: Any, name: str) -> Iterator[Finding]:
    def make_chats(planted: str) -> list[Options]:
        calls = "tool_calls" in tokenizer.chat_template
        return [make_chat(random.Random(n), planted, calls and n % 3 == 0) for n in range(60)]

    chats = make_chats("")
    rows = tokenize(rig, model, chats)
    same = scored = 0
    for chat, row in zip(chats, rows, strict=True):
        if row["ids"] == tokenizer.encode(render(tokenizer, chat), add_special_tokens=False):
            same += 1
            scored += scores_answers(tokenizer, chat, row)

    # Special tokens that are typed into every text must add none, and must stay as text.
    specials = set(tokenizer.all_special_ids)
    typed = make_chats("".join(tokenizer.all_special_tokens))
    decodes = tokenizer.backend_tokenizer.decoder is not None
    plain = sum(
        [n for n in row["ids"] if n in specials] == [n for n in clean["ids"] if n in specials]
        and (not decodes or tokenizer.decode(row["ids"]) == render(tokenizer, chat))
        for chat, row, clean in zip(typed, tokenize(rig, model, typed), rows, strict=True)
    )
    yield Finding(
        same == scored == plain == len(chats),
        f"{name}: of {len(chats)} chats, {same} have the same ids, {scored} score just the "
        f"answers, and {plain} keep typed tokens as text",
    )


def check_smollm2(rig: Rig) -> Iterator[Finding]:
    # AutoTokenizer would leave out the step of tokenizer.json that sets digits apart.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(SMOLLM2)
    yield from compare_chats(rig, SMOLLM2, tokenizer, "published")


def check_templates(rig: Rig) -> Iterator[Finding]:
    folder = os.environ.get("CHAT_TEMPLATES")
    files = sorted(Path(folder).glob("*.jinja")) if folder else []
    for name, template in (TEMPLATES | {file.stem: file.read_text() for file in files}).items():
        for byte_level in (True, False):
            tokenizer = make_tokenizer(template, byte_level)
            label = f"{name}, {'byte-level' if byte_level else 'byte fallback'}"
            try:
                yield from compare_chats(rig, save_model(rig, tokenizer), tokenizer, label)
            except ProgramError as error:
                yield Finding(False, f"{label}: {error}")


def check_jinja(rig: Rig) -> Iterator[Finding]:
    """Each template is many random pieces, less those on which jinja2 itself fails."""
    chance = random.Random(0)
    tokenizer = make_tokenizer("", True)
    chat = {"messages": [{"role": "user", "content": "u"}, {"role": "assistant", "content": "a"}]}
    count = wrong = 0
    for _ in range(10):
        pieces = [f"{{{{ {expressions.expression(chance, 'A', 5)} }}}}" for _ in range(500)]
        pieces += [expressions.statement(chance, 3) for _ in range(50)]
        kept = []
        for piece in pieces:
            tokenizer.chat_template = expressions.PRELUDE + piece
            try:
                render(tokenizer, chat)
            except (jinja2.TemplateError, ArithmeticError, TypeError):
                continue
            kept.append(piece)
        ending = "§{{ messages[-1].content }}</s>"
        tokenizer.chat_template = expressions.PRELUDE + "§".join(kept) + ending
        (row,) = tokenize(rig, save_model(rig, tokenizer), [chat])
        ours, theirs = tokenizer.decode(row["ids"]).split("§"), render(tokenizer, chat).split("§")
        count += len(kept)
        for piece, our, their in zip(kept, ours[:-1], theirs[:-1], strict=True):
            if our != their:
                wrong += 1
                yield Finding(False, f"{piece!r} gives {our!r}, not {their!r}")
    yield Finding(wrong == 0, f"{count - wrong} of {count} random pieces render as in jinja2")


CHECKS: dict[str, Check] = {
    "chats/smollm2": check_smollm2,
    "chats/templates": check_templates,
    "chats/jinja": check_jinja,
}
