"""Linear layers, and what goes between them."""

from torch import Tensor, nn

from torchspec.layers.builders import Builder, module


class TransposedLinear(nn.Linear):
    """With a weight of [in_features, out_features], as GPT-2's Conv1D."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight.T, self.bias)


def linear(
    in_features: int, out_features: int, bias: bool = True, transposed: bool = False
) -> nn.Module:
    if not transposed:
        return nn.Linear(in_features, out_features, bias)
    layer = TransposedLinear(in_features, out_features, bias)
    layer.weight = nn.Parameter(layer.weight.detach().T.contiguous())
    return layer


LAYERS: dict[str, Builder] = {
    "dropout": module(nn.Dropout),
    "flatten": module(nn.Flatten),
    "linear": module(linear, in_features=-1),
}
