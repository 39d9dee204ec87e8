"""rnn, gru and lstm: batch first, with an optional mask and one output."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from torchspec.layers.builders import Builder, module


class Recurrent(nn.RNNBase):
    """Goes before a torch.nn class among the bases, so that the parameters keep their names."""

    def __init__(self, *, output: str = "sequence", **options: Any) -> None:
        options.setdefault("batch_first", True)
        super().__init__(**options)
        self.last_only = output == "last"

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            sequence, state = super().forward(x)
            return self._last(state) if self.last_only else sequence

        # Packing wants the real steps first, and at least one in each row.
        real = mask != 0
        lengths = real.sum(1)
        order = (~real).to(torch.uint8).argsort(dim=1, stable=True)[..., None]
        packed = pack_padded_sequence(
            x.take_along_dim(order, 1), lengths.clamp(min=1), batch_first=True, enforce_sorted=False
        )
        result, state = super().forward(packed)
        if self.last_only:
            return self._last(state) * (lengths > 0)[:, None]
        padded, _ = pad_packed_sequence(result, batch_first=True, total_length=x.shape[1])
        return padded.take_along_dim(order.argsort(1), 1) * real[..., None]

    def _last(self, state: Tensor | tuple[Tensor, Tensor]) -> Tensor:
        hidden = state[0] if isinstance(state, tuple) else state
        return torch.cat(hidden[-2 if self.bidirectional else -1 :].unbind(), 1)


LAYERS: dict[str, Builder] = {
    name: module(type(kind.__name__, (Recurrent, kind), {}), input_size=-1)
    for name, kind in {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}.items()
}
