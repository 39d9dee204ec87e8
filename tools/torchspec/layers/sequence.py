"""Embeddings and attention."""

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


LAYERS: dict[str, Builder] = {
    "embedding": module(nn.Embedding),
    "multihead_attention": module(SelfAttention, embed_dim=-1),
    "positional_embedding": module(PositionalEmbedding, embedding_dim=-1),
}
