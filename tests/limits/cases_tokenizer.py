"""tokenizer.json, and the texts that it is given."""

from case import accepted, refused, write

Object = dict[str, object]

VOCAB = {"</s>": 0, "a": 1, "aa": 2, "\u0120": 3, "\u0120\u0120": 4}
BPE: Object = {"vocab": VOCAB, "merges": ["a a", "\u0120 \u0120"]}
BYTE_LEVEL: Object = {"type": "ByteLevel"}
LONG = 2_000_000


def tokenize(text: str, model: Object = BPE, **parts: object) -> str:
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "vocab_size": 8}
    config = {"model_type": "llama", "num_hidden_layers": 1, "eos_token_id": 0}
    write("m/config.json", config | sizes)
    write("m/tokenizer.json", {"model": model, **parts})
    write("d.jsonl", {"text": text})
    return "tokenize m --data d.jsonl --set data.truncate=true --json"


def split_at(regex: str) -> Object:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated"}


@refused("below the limit of 2000000")
def large_id() -> str:
    return tokenize("a", {"vocab": {"a": 2**31}, "merges": []})


@refused("the limit is 4096 bytes")
def long_token() -> str:
    return tokenize("a", {"vocab": {"a" * LONG: 0}, "merges": []})


@refused("too many merges; the limit is 4000000")
def many_merges() -> str:
    return tokenize("a", {"vocab": VOCAB, "merges": ["a a"] * 4_000_001})


@refused("too many steps; the limit is 32")
def many_steps() -> str:
    return tokenize("a", normalizer={"type": "Sequence", "normalizers": [{"type": "NFC"}] * 10_000})


@refused("more than 32 times as long")
def doubling_normalizer() -> str:
    double = {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}
    return tokenize("a", normalizer={"type": "Sequence", "normalizers": [double] * 32})


@refused("more than 1000 steps for each byte")
def backtracking_regex() -> str:
    return tokenize("a" * 10_000, pre_tokenizer=split_at("(a|aa)+b"))


@refused("needs more than 64 MiB")
def deep_regex() -> str:
    return tokenize("a" * LONG, pre_tokenizer=split_at("(a|b)+"))


@accepted()
def long_word() -> str:
    return tokenize("a" * LONG, pre_tokenizer=BYTE_LEVEL)


@accepted()
def long_run_of_spaces() -> str:
    return tokenize(" " * LONG + "a", pre_tokenizer=BYTE_LEVEL)


@accepted()
def long_run_of_accents() -> str:
    return tokenize("a" + "\u0301\u0323" * (LONG // 4), normalizer={"type": "NFC"})


@accepted()
def long_unigram_word() -> str:
    return tokenize("ab" * (LONG // 2), {"unk_id": 0, "vocab": [["</s>", 0], ["a", -1]]})
