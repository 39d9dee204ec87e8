"""Attention and rotary embeddings. Dropout's masks differ, so only a probability of 1 compares."""

from typing import Any

from parity.case import Case, Input, case, floats, ids, layer, mask


def multihead(name: str, *inputs: Input, **options: Any) -> Case:
    named = dict(zip(["x", "mask"], inputs, strict=False))
    attention = layer("multihead_attention", inputs=[*named], **options)
    return case(f"multihead-{name}", [attention], named)


def separate(name: str, *inputs: Input, **options: Any) -> Case:
    named = dict(zip(["q", "k", "v", "mask"], inputs, strict=False))
    attention = layer("scaled_dot_product_attention", inputs=[*named], **options)
    return case(f"separate-{name}", [attention], named)


def rotary(name: str, x: Input, **options: Any) -> Case:
    return case(f"rotary-{name}", [layer("rotary_embedding", **options)], x)


GROUPED = floats(6, 7, 5), floats(2, 9, 5), floats(2, 9, 3)
MERGED = floats(35, 20), floats(35, 10), floats(35, 6)
LLAMA3_BANDS = {
    "original_max_position_embeddings": 128,
    "low_freq_factor": 1.5,
    "high_freq_factor": 9,
}

CASES = [
    multihead("plain", floats(7, 15), num_heads=3, embed_dim=15, kdim=15, vdim=15),
    multihead("causal", floats(71, 34), num_heads=2, is_causal=True, bias=False, batch_first=True),
    multihead("masked", floats(9, 8), mask(9, dtype="int64"), num_heads=4),
    multihead("left-padded", floats(37, 6), mask(37, "left"), num_heads=1, is_causal=True),
    multihead(
        "dropped", floats(5, 6), num_heads=2, dropout=1, add_bias_kv=False, add_zero_attn=False
    ),
    separate("heads", floats(2, 7, 5), floats(2, 41, 5), floats(2, 41, 19), scale=1.5),
    separate("one-head", floats(39, 5), floats(6, 5), floats(6, 3), is_causal=True),
    separate("one-key-head", floats(3, 4, 5), floats(1, 6, 5), floats(1, 6, 3)),
    separate("grouped", *GROUPED, ids(3, 9), enable_gqa=True, is_causal=True),
    separate("merged", *MERGED, mask(35, "left"), num_heads=4, is_causal=True),
    separate("dropped", *MERGED, num_heads=4, dropout_p=1),
    separate("window", *MERGED, num_heads=4, is_causal=True, sliding_window=3),
    rotary("linear", floats(11, 6), rope_type="linear", factor=8),
    rotary("llama3", floats(11, 16), rope_type="llama3", factor=8, **LLAMA3_BANDS),
    rotary("plain", floats(3, 11, 38)),
    rotary("interleaved", floats(9, 10), interleaved=True, theta=7),
    rotary("partial", floats(9, 21), num_heads=3, rotary_dim=4, theta=20),
]
