"""Ids, and the text that they decode to, equal those of `tokenizers` on awkward lines."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from parity.program import call
from pretrained.rig import Check, Finding, Rig
from pretrained.token_samples import TRAINED, for_plain_text, make_lines

LINES = 100_000
PUBLISHED = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "bert-cased": "google-bert/bert-base-cased",
    "bert-uncased": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
# What `ttrain tokenize` spells out in a row's text, and what it adds to it.
ESCAPED = re.compile(
    "[\0-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\u27e6\u27e7\ufeff]"
)
LAYOUT = re.compile("\n    |[\u27e6\u27e7]")


@cache
def lines() -> list[str]:
    """Without the blank ones, which are no rows."""
    return [line for line in make_lines(LINES * 21 // 20) if re.search(r"[\w!-~]", line)][:LINES]


def escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    named = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}
    return named.get(found[0], f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")


def write_model(folder: Path, document: str, vocab_size: int, end_token: int) -> None:
    """A Llama's config around any tokenizer. Tokenizing reads no weights."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "vocab_size": vocab_size,
        "max_position_embeddings": 8192,
        "eos_token_id": end_token,
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | sizes))
    (folder / "tokenizer.json").write_text(document)


def count_equal(what: str, ours: Sequence[object], theirs: Sequence[object]) -> Finding:
    if len(ours) != len(theirs):
        return Finding(False, f"{what}: {len(ours)} rows, not {len(theirs)}")
    wrong = [line for line, a, b in zip(lines(), ours, theirs, strict=True) if a != b]
    example = f"; not on {min(wrong, key=len)!a}" if wrong else ""
    return Finding(not wrong, f"{what}: equal on {len(ours) - len(wrong)} lines{example}")


def check_document(rig: Rig, document: str) -> Iterator[Finding]:
    original = Tokenizer.from_str(document)
    # A language model's row ends in its end token, for which an encoder's last token can serve.
    sample = original.encode("a")
    ending = [] if sample.special_tokens_mask[-1] else [0]
    write_model(
        rig.folder / "model", document, original.get_vocab_size(), (sample.ids + ending)[-1]
    )
    records = "".join(json.dumps({"text": line}) + "\n" for line in lines())
    (rig.folder / "lines.jsonl").write_text(records)
    arguments = ["tokenize", "model", "--data=lines.jsonl"]
    rows = [event["ids"] for event in rig.run(*arguments) if event["event"] == "tokens"]
    encoded = for_plain_text(document).encode_batch_fast(lines())
    yield count_equal("ids", rows, [row.ids + ending for row in encoded])

    shown = call(rig.ttrain, *arguments, folder=rig.folder)
    texts = re.findall(r"^line \d+: .*((?:\n    .*)+)", shown, re.MULTILINE)
    decoded = original.decode_batch(rows, skip_special_tokens=False)
    yield count_equal(
        "decoded text",
        [LAYOUT.sub("", text) for text in texts],
        [ESCAPED.sub(escape, text) for text in decoded],
    )


def check_published(repository: str, rig: Rig) -> Iterator[Finding]:
    return check_document(rig, Path(hf_hub_download(repository, "tokenizer.json")).read_text())


def check_trained(name: str, rig: Rig) -> Iterator[Finding]:
    return check_document(rig, TRAINED[name]().to_str())


CHECKS: dict[str, Check] = {
    **{f"tokens/{name}": partial(check_published, where) for name, where in PUBLISHED.items()},
    **{f"tokens/{name}": partial(check_trained, name) for name in TRAINED},
}
