"""Embeddings, recurrent layers and attention."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from torchspec.layers.builders import Builder, module


class PositionalEmbedding(nn.Module):
    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(num_embeddings, embedding_dim))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight[: x.shape[1]]


class SelfAttention(nn.MultiheadAttention):
    def __init__(self, *, is_causal: bool = False, **options: Any) -> None:
        super().__init__(batch_first=True, **options)
        self.is_causal = is_causal

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        # PyTorch insists on a mask beside is_causal, though its fast kernel does not read it.
        length = x.shape[1]
        mask = torch.ones(length, length, dtype=torch.bool).triu(1) if self.is_causal else None
        return super().forward(
            x, x, x, need_weights=False, attn_mask=mask, is_causal=self.is_causal
        )[0]


def recurrent(kind: type[nn.RNNBase], **options: Any) -> nn.Module:
    """Batch first, and giving the whole sequence without the final state."""
    layer = kind(batch_first=True, **options)
    layer.register_forward_hook(lambda _layer, _inputs, result: result[0])
    return layer


LAYERS: dict[str, Builder] = {
    "embedding": module(nn.Embedding),
    "gru": module(partial(recurrent, nn.GRU), input_size=-1),
    "lstm": module(partial(recurrent, nn.LSTM), input_size=-1),
    "multihead_attention": module(SelfAttention, embed_dim=-1),
    "positional_embedding": module(PositionalEmbedding, embedding_dim=-1),
}
