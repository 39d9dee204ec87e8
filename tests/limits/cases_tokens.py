"""Text for a model that has a tokenizer."""

from case import accepted, refused, write
from files import MIB

CONFIG = {
    "vocab_size": 4,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "max_position_embeddings": 64,
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "?": 2}, "merges": [], "unk_token": "?"}
}


def read(name: str, text: str, options: str = "", command: str = "inspect") -> str:
    write("model/config.json", {"model_type": "llama", **CONFIG})
    write("model/tokenizer.json", TOKENIZER)
    write(name, text)
    return f"{command} model --data {name} {options}"


@refused("line 1: this record is longer than 64 MiB")
def record_without_an_end() -> str:
    return read("a.jsonl", '{"text": "' + "a" * (65 * MIB))


@refused("line 1: holds 3000002 JSON values; the limit is 2000000")
def record_of_too_many_values() -> str:
    return read("a.jsonl", '{"data": [' + "0," * 2_999_999 + "0]}")


@refused("nested more than 64 deep")
def brackets_without_an_end() -> str:
    return read("a.json", "[" * (16 * MIB))


@refused("the records have more than 1000 different keys")
def too_many_keys() -> str:
    keys = ",".join(f'"{i}": 0' for i in range(100_000))
    return read("a.jsonl", "{" + keys + "}\n" + '{"0": "a"}\n' * 100_000, "--text 0")


@refused("it has no rows")
def nothing_but_empty_arrays() -> str:
    return read("a.json", "[]," * (8 * MIB))


@refused("line 1: this line is longer than 64 MiB")
def line_without_an_end() -> str:
    return read("a.txt", "a" * (65 * MIB), "--set data.layout=lines")


@refused("line 1, record 100001: ")
def fault_at_the_end_of_one_long_line() -> str:
    return read("a.json", "[" + '{"text": "ab"},' * 100_000 + "{}]")


@accepted("line 1: 64 tokens, 63 scored")
def text_without_a_space() -> str:
    return read("a.txt", "ab" * 1_000_000, command="tokenize")
