"""How each type of layer joins a random graph. A recipe may ask for what the tensor at hand does
not allow; PyTorch then raises, and the graph does without it."""

import math
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from parity.case import layer
from torchspec import Options
from torchspec.layers import build_layer


class Draft(Random):
    """A graph in the making, with its own random numbers. Its input is "x"."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.layers: list[Options] = []
        self.samples: dict[str, Tensor] = {}  # at a batch of 2

    @property
    def last(self) -> str:
        return next(reversed(self.samples))

    @property
    def shape(self) -> list[int]:
        """Of the last layer's output, without the batch."""
        return [*self.samples[self.last].shape[1:]]

    def add(self, kind: str, *inputs: str, **options: Any) -> str:
        """Appends a layer, by default on the last one's output, and returns its name."""
        name, reads = f"n{len(self.layers)}", [*inputs] or [self.last]
        samples = [self.samples[source] for source in reads]
        with torch.no_grad():
            self.samples[name] = build_layer(kind, dict(options), samples).eval()(*samples)
        self.layers.append(layer(kind, name=name, inputs=reads, **options))
        return name

    def rewind(self, length: int) -> None:
        while len(self.layers) > length:
            del self.samples[self.layers.pop()["name"]]

    def need_rank(self, *ranks: int) -> None:
        """Ranks count the batch."""
        if len(self.shape) + 1 not in ranks:
            raise ValueError("another rank is needed")

    def size(self) -> int:
        return self.choice([2, 3, 3, 5, 5, 6, 7, 7, 9, 12, 13, 17, 33])

    def flag(self) -> bool:
        return self.random() < 0.5

    def axis(self) -> int:
        """Any but the batch, counted from either end."""
        return self.randint(1, len(self.shape)) - self.choice([0, len(self.shape) + 1])

    def each(self, axes: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(axes)]

    def divisor(self, number: int) -> int:
        return self.choice([d for d in range(1, number + 1) if number % d == 0])

    def branch(self, width: int | None = None) -> str:
        """A new layer of the last one's shape."""
        return self.add("linear", out_features=width or self.shape[-1], bias=self.flag())

    def partner(self) -> str:
        """An earlier value of the last one's shape, or else a new one."""
        last = self.samples[self.last]
        alike = [
            name
            for name, other in self.samples.items()
            if other is not last and (other.shape, other.dtype) == (last.shape, last.dtype)
        ]
        return self.choice(alike) if alike else self.branch()

    def positive(self) -> str:
        self.add("sigmoid")
        return self.add("add", other=0.5)


Recipe = Callable[[Draft], object]


def _on_positive(kind: str, d: Draft, **options: Any) -> None:
    d.add(kind, d.positive(), **options)


def _binary(kind: str, d: Draft) -> None:
    first, second = d.last, d.partner() if kind in ("add", "sub", "mul") else d.branch()
    if d.random() < 0.3:
        second = d.add("mean", second, dim=d.axis(), keepdim=True)
    if kind == "div":
        second = d.positive()
    d.add(kind, first, second)


def _comparison(kind: str, d: Draft) -> None:
    d.add("mul", d.last, d.add(kind, other=0.123))


def _where(d: Draft) -> None:
    first, other = d.last, d.partner()
    d.add("where", d.add("gt", first, other=0.123), first, other)


def _operand(kind: str, d: Draft) -> None:
    first, shape = d.last, d.shape[d.randrange(len(d.shape)) :]
    d.add(kind, shape=shape, **({"value": 0.7} if kind == "constant" else {}))
    del d.layers[-1]["inputs"]
    d.add("mul", first, d.last)


def _join(kind: str, d: Draft) -> None:
    d.add(kind, d.last, d.partner(), dim=d.axis())


def _convolution(kind: str, axes: int, d: Draft) -> None:
    d.need_rank(axes + 2)
    groups = d.choice([1, 1, d.shape[0], d.divisor(d.shape[0])])
    stride = d.each(axes, 1, 2)
    extra = {"output_padding": [d.randrange(s) for s in stride]} if "transpose" in kind else {}
    d.add(
        kind,
        out_channels=d.size() if groups == 1 else groups * d.randint(1, 2),
        kernel_size=d.each(axes, 1, 4),
        stride=stride,
        padding=d.each(axes, 0, 2),
        dilation=d.each(axes, 1, 2),
        groups=groups,
        bias=d.flag(),
        **extra,
    )


def _pooling(kind: str, axes: int, d: Draft) -> None:
    d.need_rank(axes + 2)
    if kind.startswith("adaptive"):
        d.add(kind, output_size=d.each(axes, 1, 5))
        return
    extra = {"count_include_pad": d.flag()} if kind.startswith("avg") else {}
    d.add(
        kind,
        kernel_size=d.each(axes, 2, 3),
        stride=d.each(axes, 1, 3),
        padding=d.each(axes, 0, 1),
        ceil_mode=d.flag(),
        **extra,
    )


def _upsample(d: Draft) -> None:
    d.need_rank(3, 4)
    mode = d.choice(["nearest", "linear" if len(d.shape) == 2 else "bilinear"])
    d.add("upsample", size=d.each(len(d.shape) - 1, 2, 11), mode=mode)


def _recurrent(kind: str, d: Draft) -> None:
    d.need_rank(3)
    d.add(
        kind,
        hidden_size=d.size(),
        num_layers=d.randint(1, 2),
        bidirectional=d.flag(),
        bias=d.flag(),
    )


def _self_attention(d: Draft) -> None:
    d.need_rank(3)
    d.add(
        "multihead_attention", num_heads=d.divisor(d.shape[-1]), is_causal=d.flag(), bias=d.flag()
    )


def _attention(d: Draft) -> None:
    d.need_rank(4)
    d.add(
        "scaled_dot_product_attention", d.last, d.partner(), d.branch(d.size()), is_causal=d.flag()
    )


def _rotary(d: Draft) -> None:
    d.need_rank(3, 4)
    d.add("rotary_embedding", d.branch(2 * d.randint(1, 5)), interleaved=d.flag())


def _positions(d: Draft) -> None:
    d.need_rank(3)
    d.add("positional_embedding", num_embeddings=d.shape[0] + d.randint(0, 2))


def _matmul(d: Draft) -> None:
    d.need_rank(3, 4)
    first, second = d.last, d.partner()
    d.add("matmul", first, d.add("transpose", second, dim0=-1, dim1=-2))
    d.add("tanh")


def _reshape(d: Draft) -> None:
    d.add("reshape", shape=[d.divisor(math.prod(d.shape)), -1])


def _squeeze(d: Draft) -> None:
    axis = d.axis()
    d.add("squeeze", d.add("sum", dim=axis, keepdim=True), dim=axis)


def _expand(d: Draft) -> None:
    d.need_rank(2, 3)
    d.add("unsqueeze", dim=1)
    d.add("expand", size=[-1, 3, *d.shape[1:]])


def _permute(d: Draft) -> None:
    d.add("permute", dims=[0, *d.sample(range(1, len(d.shape) + 1), len(d.shape))])


def _plain(kind: str, d: Draft) -> None:
    d.add(kind)


def _along_axis(kind: str, d: Draft) -> None:
    d.add(kind, dim=d.axis())


def _for_each(recipe: Callable[[str, Draft], None], kinds: str) -> dict[str, Recipe]:
    return {kind: partial(recipe, kind) for kind in kinds.split()}


def _channel_dropout(kind: str, axes: int, d: Draft) -> None:
    d.need_rank(axes + 2)
    d.add(kind, p=0)


def _in_1d_and_2d(recipe: Callable[[str, int, Draft], None], stems: str) -> dict[str, Recipe]:
    return {
        f"{stem}{axes}d": partial(recipe, f"{stem}{axes}d", axes)
        for stem in stems.split()
        for axes in (1, 2)
    }


RECIPES: dict[str, Recipe] = {
    **_for_each(_plain, "relu relu6 hardtanh leaky_relu elu silu hardswish hardsigmoid sigmoid"),
    **_for_each(_plain, "tanh softplus identity abs neg flatten layer_norm rms_norm"),
    **_for_each(_plain, "batch_norm1d batch_norm2d"),
    **_for_each(_along_axis, "softmax log_softmax normalize sum mean unsqueeze"),
    **_for_each(_on_positive, "sqrt rsqrt log exp"),
    **_for_each(_binary, "add sub mul div maximum minimum"),
    **_for_each(_comparison, "eq ne lt le gt ge"),
    **_for_each(_operand, "parameter constant"),
    **_for_each(_join, "cat stack"),
    **_for_each(_recurrent, "rnn gru lstm"),
    **_in_1d_and_2d(_convolution, "conv conv_transpose"),
    **_in_1d_and_2d(_pooling, "max_pool avg_pool adaptive_max_pool adaptive_avg_pool"),
    **_in_1d_and_2d(_channel_dropout, "dropout"),
    "clamp": lambda d: d.add("clamp", min=-0.3, max=0.8),
    "dropout": lambda d: d.add("dropout", p=0),
    "expand": _expand,
    "gelu": lambda d: d.add("gelu", approximate=d.choice(["none", "tanh"])),
    "group_norm": lambda d: d.add("group_norm", num_groups=d.divisor(d.shape[0])),
    "linear": lambda d: d.branch(d.size()),
    "matmul": _matmul,
    "multihead_attention": _self_attention,
    "pad": lambda d: d.add("pad", pad=d.each(2 * d.randint(1, len(d.shape)), 0, 2), value=0.25),
    "permute": _permute,
    "positional_embedding": _positions,
    "pow": lambda d: _on_positive("pow", d, exponent=d.choice([2, 3, 0.5, -1.5])),
    "reshape": _reshape,
    "rotary_embedding": _rotary,
    "scaled_dot_product_attention": _attention,
    "select": lambda d: d.add("select", dim=d.axis(), index=d.randint(-2, 1)),
    "slice": lambda d: d.add("slice", dim=d.axis(), start=d.randint(0, 2), step=d.randint(1, 2)),
    "squeeze": _squeeze,
    "transpose": lambda d: d.add("transpose", dim0=d.axis(), dim1=d.axis()),
    "unflatten": lambda d: d.add("unflatten", dim=-1, sizes=[d.divisor(d.shape[-1]), -1]),
    "upsample": _upsample,
    "where": _where,
}
