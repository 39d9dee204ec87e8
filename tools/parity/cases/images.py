"""Dense two-dimensional convolution, and pooling over windows."""

from parity.case import case, floats, layer
from torchspec import Options

CONVOLUTIONS: dict[str, Options] = {
    "plain": {"kernel_size": 3, "in_channels": 6},
    "pointwise": {"kernel_size": 1, "bias": False},
    "strided": {"kernel_size": [3, 2], "stride": [2, 3], "padding": [1, 2]},
    "dilated": {"kernel_size": 3, "dilation": [2, 3], "padding": 2, "padding_mode": "zeros"},
    "same": {"kernel_size": [3, 5], "padding": "same"},
    "same-even": {"kernel_size": [2, 4], "padding": "same"},
    "valid": {"kernel_size": [11, 1], "padding": "valid"},
    "grouped": {"kernel_size": 3, "groups": 2},
}
WINDOWS: dict[str, Options] = {
    "plain": {"kernel_size": 2},
    "overlapping": {"kernel_size": [3, 2], "stride": [2, 1], "padding": 1},
    "ceil": {"kernel_size": [2, 4], "stride": [2, 3], "padding": [1, 0], "ceil_mode": True},
}
LAYERS = {
    **{f"conv2d-{name}": layer("conv2d", out_channels=10, **o) for name, o in CONVOLUTIONS.items()},
    **{f"max_pool2d-{name}": layer("max_pool2d", **o) for name, o in WINDOWS.items()},
    **{f"avg_pool2d-{name}": layer("avg_pool2d", **o) for name, o in WINDOWS.items()},
    "max_pool2d-dilated": layer("max_pool2d", kernel_size=3, dilation=[2, 3], stride=1),
    "avg_pool2d-unpadded": layer("avg_pool2d", **WINDOWS["ceil"], count_include_pad=False),
    "avg_pool2d-divisor": layer("avg_pool2d", **WINDOWS["overlapping"], divisor_override=5),
}

CASES = [
    *(case(name, [entry], floats(6, 11, 9)) for name, entry in LAYERS.items()),
    case(
        "stack",
        [
            layer("conv2d", out_channels=17, kernel_size=3, padding=1),
            layer("relu"),
            layer("max_pool2d", kernel_size=2),
            layer("conv2d", out_channels=5, kernel_size=2),
            layer("flatten"),
            layer("linear", out_features=3),
        ],
        floats(3, 9, 7),
    ),
]
