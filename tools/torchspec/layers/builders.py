"""The two common ways to build a layer: from a torch.nn class, and from a function."""

from collections.abc import Callable

from torch import Tensor, nn

from torchspec.values import Options

# From a layer's options and samples of its inputs to its module.
Builder = Callable[[Options, list[Tensor]], nn.Module]


def module(make: Callable[..., nn.Module], **inferred: int) -> Builder:
    """A class whose options are the spec's. `inferred` maps an option to an axis of the input."""

    def build(options: Options, inputs: list[Tensor]) -> nn.Module:
        sizes = {option: inputs[0].shape[axis] for option, axis in inferred.items()}
        return make(**(sizes | options))

    return build


class Function(nn.Module):
    def __init__(self, compute: Callable[..., Tensor], options: Options) -> None:
        super().__init__()
        self.compute = compute
        self.options = options

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.compute(*inputs, **self.options)


def function(compute: Callable[..., Tensor]) -> Builder:
    """A function that takes the inputs in order and the options by name."""
    return lambda options, _inputs: Function(compute, options)
