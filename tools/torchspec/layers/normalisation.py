"""Normalisation."""

from typing import Any

from torch import Tensor, nn

from torchspec.layers.builders import Builder, module


class OffsetRMSNorm(nn.RMSNorm):
    """Gemma's, with any offset."""

    def __init__(self, weight_offset: float = 0, **options: Any) -> None:
        super().__init__(**options)
        self.weight_offset = weight_offset
        if self.elementwise_affine:
            nn.init.constant_(self.weight, 1 - weight_offset)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight + self.weight_offset if self.elementwise_affine else None
        return nn.functional.rms_norm(x, self.normalized_shape, weight, self.eps)


LAYERS: dict[str, Builder] = {
    "batch_norm1d": module(nn.BatchNorm1d, num_features=1),
    "batch_norm2d": module(nn.BatchNorm2d, num_features=1),
    "group_norm": module(nn.GroupNorm, num_channels=1),
    "layer_norm": module(nn.LayerNorm, normalized_shape=-1),
    "rms_norm": module(OffsetRMSNorm, normalized_shape=-1),
}
