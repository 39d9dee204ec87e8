"""Attention and rotary embeddings."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from torchspec.layers.builders import Builder, Function, function, module


class SelfAttention(nn.MultiheadAttention):
    def __init__(self, *, is_causal: bool = False, **options: Any) -> None:
        super().__init__(**({"batch_first": True} | options))
        self.is_causal = is_causal

    def forward(self, x: Tensor, real: Tensor | None = None) -> Tensor:  # type: ignore[override]
        # PyTorch insists on a mask beside is_causal, though its fast kernel does not read it.
        length = x.shape[1]
        mask = torch.ones(length, length, dtype=torch.bool).triu(1) if self.is_causal else None
        padding = None if real is None else real == 0
        # Its fused path for inference, which gives NaN where every key is masked, is taken only
        # when all three are one tensor.
        keys = x if real is None else x.view_as(x)
        return super().forward(
            x, keys, keys, padding, need_weights=False, attn_mask=mask, is_causal=self.is_causal
        )[0]


def _split_heads(x: Tensor, heads: int) -> Tensor:
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def _merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    real: Tensor | None = None,
    *,
    num_heads: int | None = None,
    **options: Any,
) -> Tensor:
    if num_heads:
        key_heads = k.shape[-1] * num_heads // q.shape[-1]
        q, k, v = _split_heads(q, num_heads), _split_heads(k, key_heads), _split_heads(v, key_heads)
        return _merge_heads(_attend(q, k, v, real, **(options | {"enable_gqa": True})))
    mask = None if real is None else (real != 0).view(len(q), *[1] * (q.dim() - 2), -1)
    window = options.pop("sliding_window", 0)
    if (window or mask is not None) and options.pop("is_causal", False):
        seen = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
        seen = seen.triu(1 - window) if window else seen
        mask = seen if mask is None else mask & seen
    return functional.scaled_dot_product_attention(q, k, v, mask, **options)


class Attention(Function):
    """Drops weights only in training, which PyTorch's function leaves to its caller."""

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.compute(*inputs, **(self.options | ({} if self.training else {"dropout_p": 0})))


def _slow_down(
    rates: Tensor,
    *,
    rope_type: str = "default",
    factor: float = 1,
    original_max_position_embeddings: int = 8192,
    low_freq_factor: float = 1,
    high_freq_factor: float = 4,
) -> Tensor:
    if rope_type != "llama3":
        return rates / factor if rope_type == "linear" else rates
    turns = original_max_position_embeddings * rates / (2 * torch.pi)
    kept = ((turns - low_freq_factor) / (high_freq_factor - low_freq_factor)).clamp(0, 1)
    return torch.lerp(rates / factor, rates, kept)


def _rotate(
    x: Tensor,
    *,
    theta: float = 10000,
    interleaved: bool = False,
    rotary_dim: int | None = None,
    num_heads: int | None = None,
    **scaling: Any,
) -> Tensor:
    """Each pair is a complex number, multiplied by one of length 1."""
    if num_heads:
        x = _split_heads(x, num_heads)
    width = rotary_dim or x.shape[-1]
    rates = _slow_down(theta ** (-torch.arange(0, width, 2, dtype=x.dtype) / width), **scaling)
    angles = torch.arange(x.shape[-2], dtype=x.dtype).outer(rates)
    axis = -1 if interleaved else -2
    pairs = torch.unflatten(x[..., :width], -1, (-1, 2) if interleaved else (2, -1))
    turned = torch.complex(*pairs.unbind(axis)) * torch.polar(torch.ones_like(angles), angles)
    y = torch.cat([torch.stack([turned.real, turned.imag], axis).flatten(-2), x[..., width:]], -1)
    return _merge_heads(y) if num_heads else y


LAYERS: dict[str, Builder] = {
    "multihead_attention": module(SelfAttention, embed_dim=-1),
    "rotary_embedding": function(_rotate),
    "scaled_dot_product_attention": lambda options, _inputs: Attention(_attend, options),
}
