"""Embeddings."""

import torch
from torch import Tensor, nn

from torchspec.layers.builders import Builder, module


class PositionalEmbedding(nn.Module):
    def __init__(self, num_embeddings: int, embedding_dim: int, offset: int = 0) -> None:
        super().__init__()
        self.offset = offset
        self.weight = nn.Parameter(torch.randn(num_embeddings, embedding_dim))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight[self.offset : self.offset + x.shape[1]]


LAYERS: dict[str, Builder] = {
    "embedding": module(nn.Embedding),
    "positional_embedding": module(PositionalEmbedding, embedding_dim=-1),
}
