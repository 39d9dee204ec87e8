"""Layers that are torch functions, and those that bring a tensor of their own."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from torchspec.layers.builders import Builder, Function, function
from torchspec.values import Options


class Floating(Function):
    """Gives the model's floats, as ttrain does where PyTorch would give integers or booleans."""

    like: Tensor

    def __init__(self, compute: Callable[..., Tensor], options: Options) -> None:
        super().__init__(compute, options)
        self.register_buffer("like", torch.zeros(()), persistent=False)

    def forward(self, *inputs: Tensor) -> Tensor:
        return super().forward(*[x.to(self.like) for x in inputs]).to(self.like)


def floating(compute: Callable[..., Tensor]) -> Builder:
    return lambda options, _inputs: Floating(compute, options)


def arithmetic(compute: Callable[..., Tensor], number: str = "other") -> Builder:
    """Folds the inputs from the left, or takes one input and the option `number`."""

    def fold(first: Tensor, *others: Tensor, **options: Any) -> Tensor:
        if number in options:
            others = (first.new_tensor(options.pop(number)),)
        return reduce(partial(compute, **options), others, first)

    def build(options: Options, inputs: list[Tensor]) -> nn.Module:
        # Benchmarks time the plain case, so it does nothing but call PyTorch.
        plain = len(inputs) == 2 and all(x.is_floating_point() for x in inputs)
        if plain and compute(*inputs, **options).is_floating_point():
            return Function(compute, options)
        return Floating(fold, options)

    return build


def joining(compute: Callable[..., Tensor]) -> Builder:
    """Repeats parameters and constants for each row."""

    def join(*parts: Tensor, dim: int) -> Tensor:
        rows = max(len(part) for part in parts)
        return compute([part.expand(rows, *part.shape[1:]) for part in parts], dim)

    return function(join)


def matmul(options: Options, inputs: list[Tensor]) -> nn.Module:
    """A parameter on the right sheds its batch axis where that is in the way."""
    left, right = inputs
    in_the_way = right.ndim > left.ndim or (right.ndim == 2 and left.shape[-1] != 1)
    sheds = len(right) == 1 and in_the_way
    return Function(lambda a, b: a @ (b[0] if sheds else b), options)


def take_slice(
    x: Tensor, dim: int, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    return x[(slice(None),) * (dim % x.ndim) + (slice(start, end, step),)]


def squeeze(x: Tensor, dim: int | list[int] | None = None) -> Tensor:
    return x.squeeze(list(range(1, x.ndim)) if dim is None else dim)


def unflatten(x: Tensor, dim: int, **sizes: list[int]) -> Tensor:
    (lengths,) = sizes.values()
    return torch.unflatten(x, dim, lengths)


class FreeParameter(nn.Module):
    def __init__(
        self,
        shape: list[int],
        init: str = "zeros",
        scale: float = 1,
        *,
        requires_grad: bool = True,
        bare_name: bool = False,
    ) -> None:
        super().__init__()
        self.bare_name = bare_name
        first = {
            "zeros": torch.zeros(shape),
            "ones": torch.ones(shape),
            "normal": torch.randn(shape),
            "uniform": 2 * torch.rand(shape) - 1,
        }
        value = scale * first[init]
        self.weight = nn.Parameter(value) if requires_grad else nn.Buffer(value)

    def forward(self, *_ignored: Tensor) -> Tensor:
        return self.weight[None]


class Constant(nn.Module):
    value: Tensor

    def __init__(self, value: float | list[Any], shape: list[int] | None = None) -> None:
        super().__init__()
        tensor = torch.tensor(value, dtype=torch.float32)
        if shape:
            fits = tensor.numel() == prod(shape)
            tensor = tensor.reshape(shape) if fits else tensor.expand(shape)
        self.register_buffer("value", tensor[None], persistent=False)

    def forward(self, *_ignored: Tensor) -> Tensor:
        return self.value


BINARY = ("add", "sub", "mul", "div", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge")

LAYERS: dict[str, Builder] = {
    **{name: arithmetic(getattr(torch, name)) for name in BINARY},
    "cat": joining(torch.cat),
    "constant": lambda options, _inputs: Constant(**options),
    "expand": function(lambda x, size: x.expand(size)),
    "matmul": matmul,
    "mean": floating(torch.mean),
    "normalize": function(functional.normalize),
    "pad": function(functional.pad),
    "parameter": lambda options, _inputs: FreeParameter(**options),
    "permute": function(torch.permute),
    "pow": arithmetic(torch.pow, "exponent"),
    "reshape": function(lambda x, shape: x.reshape(len(x), *shape)),
    "select": function(torch.select),
    "slice": function(take_slice),
    "squeeze": function(squeeze),
    "stack": joining(torch.stack),
    "sum": floating(torch.sum),
    "transpose": function(torch.transpose),
    "unflatten": function(unflatten),
    "unsqueeze": function(torch.unsqueeze),
    "where": floating(lambda mask, a, b: torch.where(mask != 0, a, b)),
}
