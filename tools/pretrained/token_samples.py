"""Awkward text, and small tokenizers trained on it for the families that cannot be downloaded."""

import json
import random
import unicodedata
from collections.abc import Callable
from typing import Any

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

WORD_TEXT = (
    "the of and a to in is you that it he was for on are with they be at one have this from "
    "Hello WORLD tokenizer unbelievably don't I'm we've they'll IT'S She'D x'\u017f 'tis "
    "na\u00efve caf\u00e9 cafe\u0301 Stra\u00dfe \u0130stanbul \u039f\u0394\u039f\u03a3 \ufb01n "
    "\u041f\u0440\u0438\u0432\u0435\u0442 \u4f60\u597d \u3053\u3093\u306b\u3061\u306f \uc548\ub155 "
    "\u0645\u0631\u062d\u0628\u0627 \u0928\u092e\u0938\u094d\u0924\u0947 \uff76\uff9e \u2581 "
    "3.14159 1,000,000 2024-02-29 0x1F 1e-9 \u00bd \u2167 user@example.com ##ing ... ?! "
    "<s> </s> <unk> <pad> <mask> [CLS] [SEP] [MASK] [UNK] <|endoftext|> <|im_start|> <|im_end|> "
    "<|eot_id|> <start_of_turn> <bos> <tool_call> <table> <0x41> \uff1cs\uff1e"
)
WORDS = WORD_TEXT.split()
CODE = (
    "for (int i = 0; i < n; ++i) {",
    "    return x[i]->next != NULL;",
    "def f(*args, **kw):\n\tpass",
    '{"key": [1, 2.5, null], "a\\n": true}',
    "<a href='/x?y=1&z=%20'>",
    "}\r\n\r\n// ----------",
    "SELECT * FROM t WHERE a<>b;",
)
SPACES = (
    *" \t\n\r\x0b\x0c\x1c\x1f\x85\xa0\u1680\u180e\u2003\u2009\u200b\u2028\u2029\u202f\u3000\ufeff",
    *("  ", "    ", " " * 37, "\r\n", "\n\n", " \n ", "\t\t"),
)
EMOJI = (
    "\U0001f600",
    "\U0001f44d\U0001f3fd",
    "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "\U0001f1ef\U0001f1f5",
    "\u2764\ufe0f",
    "\u2122\ufe0f",
    "1\ufe0f\u20e3",
    "\U0001fae8",
    "\U0001f3f4\U000e0067\U000e0062\U000e007f",
)
# Latin, Greek, Cyrillic, Hebrew and Arabic, the Indic scripts, Thai to Tibetan, jamo, symbols,
# kana, ideographs, Hangul, compatibility forms, mathematical letters and emoji. Then any character.
BLOCKS = (
    *((0x1, 0x7F), (0x80, 0x24F), (0x370, 0x3FF), (0x400, 0x4FF), (0x590, 0x6FF), (0x900, 0xDFF)),
    *((0xE00, 0xFFF), (0x1100, 0x11FF), (0x2000, 0x2BFF), (0x3000, 0x33FF), (0x4E00, 0x9FFF)),
    *((0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x1D400, 0x1D7FF), (0x1F300, 0x1FAFF)),
    *((0x1, 0xD7FF), (0x10000, 0x1FFFF), (0xE000, 0x10FFFF)),
)
MARKS = [chr(code) for code in range(0x300, 0x20000) if unicodedata.combining(chr(code))]


def make_fragment(rng: random.Random) -> str:
    kind = rng.randrange(10)
    if kind < 2:
        first, last = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 6)))
    if kind == 2:
        marks = rng.choices(MARKS if rng.random() < 0.5 else MARKS[:48], k=rng.randint(1, 3))
        return rng.choice("aeoAUn\u03b1\u00ea\u00aa ") + "".join(marks)
    if kind == 3:
        return rng.choice(rng.choice((CODE, EMOJI)))
    word = rng.choice(SPACES if kind == 4 else WORDS)
    return word * 40 if rng.random() < 0.005 else word


def make_lines(count: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return [
        "".join(make_fragment(rng) + rng.choice(("", " ", " ")) for _ in range(rng.randint(1, 10)))
        for _ in range(count)
    ]


def train(tokenizer: Tokenizer, specials: list[str], **options: Any) -> Tokenizer:
    trainer = trainers.BpeTrainer(
        vocab_size=3000, special_tokens=specials, show_progress=False, **options
    )
    tokenizer.train_from_iterator(make_lines(3000, seed=1), trainer)
    return tokenizer


def train_byte_level(digits: str, specials: list[str], *, ignore_merges: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    words = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        digits,
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        *(r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(words)), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    train(tokenizer, [], initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    tokenizer.add_special_tokens(specials)
    return tokenizer


def train_byte_fallback(specials: list[str]) -> Tokenizer:
    """As SentencePiece's models are converted: merges within words, and a token for each byte."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    train(tokenizer, specials + [f"<0x{byte:02X}>" for byte in range(256)], limit_alphabet=500)
    document = json.loads(tokenizer.to_str())
    document["added_tokens"] = document["added_tokens"][: len(specials)]
    document["pre_tokenizer"] = None
    return Tokenizer.from_str(json.dumps(document))


def starting_with(tokenizer: Tokenizer, token: str) -> processors.PostProcessor:
    return processors.TemplateProcessing(
        single=f"{token} $A",
        pair=f"{token} $A {token}:1 $B:1",
        special_tokens=[(token, tokenizer.token_to_id(token))],
    )


def byte_fallback_decoders() -> list[decoders.Decoder]:
    return [decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()]


def train_llama2() -> Tokenizer:
    tokenizer = train_byte_fallback(["<unk>", "<s>", "</s>"])
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
    )
    tokenizer.post_processor = starting_with(tokenizer, "<s>")
    tokenizer.decoder = decoders.Sequence([*byte_fallback_decoders(), decoders.Strip(" ", 1)])
    return tokenizer


def train_llama2_metaspace() -> Tokenizer:
    """The same model, as newer versions of transformers convert it."""
    tokenizer = train_llama2()
    tokenizer.normalizer = None
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


def train_llama3() -> Tokenizer:
    specials = ["<|begin_of_text|>", "<|eot_id|>"]
    tokenizer = train_byte_level(r"\p{N}{1,3}", specials, ignore_merges=True)
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(trim_offsets=False), starting_with(tokenizer, specials[0])]
    )
    return tokenizer


def train_qwen2() -> Tokenizer:
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = train_byte_level(r"\p{N}", specials, ignore_merges=False)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    return tokenizer


def train_gemma3() -> Tokenizer:
    tokenizer = train_byte_fallback(["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>"])
    tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    runs = [character * count for character in "\n\t\u2581" for count in range(2, 32)]
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ["<table>", *runs]])
    tokenizer.post_processor = starting_with(tokenizer, "<bos>")
    tokenizer.decoder = decoders.Sequence(byte_fallback_decoders())
    return tokenizer


TRAINED: dict[str, Callable[[], Tokenizer]] = {
    "llama2": train_llama2,
    "llama2-metaspace": train_llama2_metaspace,
    "llama3": train_llama3,
    "qwen2": train_qwen2,
    "gemma3": train_gemma3,
}


def for_plain_text(document: str) -> Tokenizer:
    """`tokenizers` set to keep special tokens out of a text, as ttrain does.

    Its switch stops only their matching as added tokens. A model may still spell one from its
    vocabulary, as XLM-RoBERTa's does "</s>", so there they get a text that no line has.
    """
    root = json.loads(document)
    root["truncation"] = root["padding"] = None
    model = root["model"]
    specials = {token["content"] for token in root["added_tokens"] if token["special"]}

    def hide(text: str) -> str:
        return f"\0{text}" if text in specials else text

    for token in root["added_tokens"]:
        token["content"] = hide(token["content"])
    if isinstance(model["vocab"], list):
        model["vocab"] = [[hide(text), score] for text, score in model["vocab"]]
    else:
        model["vocab"] = {hide(text): number for text, number in model["vocab"].items()}
    if model.get("unk_token"):
        model["unk_token"] = hide(model["unk_token"])
    if "merges" in model:
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
        model["merges"] = [pair for pair in pairs if not specials & {*pair, "".join(pair)}]
    tokenizer = Tokenizer.from_str(json.dumps(root))
    tokenizer.encode_special_tokens = True
    return tokenizer
