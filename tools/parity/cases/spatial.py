"""Depthwise, transposed and one-dimensional convolution, adaptive pooling and resizing."""

from parity.case import case, floats, layer
from torchspec import Options

DEPTHWISE: dict[str, Options] = {
    "plain": {"kernel_size": 3, "padding": 1, "bias": False},
    "strided": {"kernel_size": [5, 7], "stride": [2, 3], "padding": [2, 3]},
    "dilated": {"kernel_size": [2, 4], "dilation": [3, 1], "padding": "same"},
}
TRANSPOSED: dict[str, Options] = {
    "doubling": {"kernel_size": 4, "stride": 2, "padding": 1, "in_channels": 6},
    "gaps": {"kernel_size": 2, "stride": 3, "output_padding": 2, "padding_mode": "zeros"},
    "dilated": {"kernel_size": 3, "dilation": 3, "output_padding": 2, "padding": 4, "bias": False},
    "grouped": {"kernel_size": 3, "stride": 2, "groups": 3},
    "depthwise": {"kernel_size": 3, "stride": 2, "output_padding": 1, "groups": 6},
}
PADDINGS: dict[str, Options] = {
    "strided": {"kernel_size": 3, "stride": 4, "padding": 2},
    "same": {"kernel_size": 4, "padding": "same"},
}
RESIZES: dict[str, Options] = {
    "doubled": {"scale_factor": 2},
    "size": {"size": 14},
    "smaller": {"size": 4},
    "fraction": {"scale_factor": 1.7},
    "shrunk": {"scale_factor": 0.6},
    "recomputed": {"scale_factor": 1.7, "recompute_scale_factor": True},
}
WINDOW = {"kernel_size": 4, "stride": 3, "padding": 1, "ceil_mode": True}


def shared(suffix: str, modes: list[str]) -> dict[str, Options]:
    """The layers that sequences and images both have. `modes` are those that interpolate."""
    transpose = f"conv_transpose{suffix}"
    return {
        **{
            f"{transpose}-{n}": layer(transpose, out_channels=6, **o) for n, o in TRANSPOSED.items()
        },
        **{
            f"adaptive_{kind}_pool{suffix}-{n}": layer(
                f"adaptive_{kind}_pool{suffix}", output_size=n
            )
            for kind in ("avg", "max")
            for n in (1, 4, 13)
        },
        **{
            f"upsample{suffix}-{mode}-{name}": layer("upsample", mode=mode, **options)
            for mode in ("nearest", "nearest-exact", "area", *modes)
            for name, options in RESIZES.items()
        },
        **{
            f"upsample{suffix}-{mode}-aligned": layer(
                "upsample", mode=mode, scale_factor=1.7, align_corners=True
            )
            for mode in modes
        },
        **{
            f"conv{suffix}-{mode}-{name}": layer(
                f"conv{suffix}", out_channels=5, padding_mode=mode, **options
            )
            for mode in ("reflect", "replicate", "circular")
            for name, options in PADDINGS.items()
        },
        f"dropout{suffix}": layer(f"dropout{suffix}", p=0, inplace=False),
    }


SEQUENCES = {
    **shared("1d", ["linear"]),
    "conv1d-strided": layer(
        "conv1d", out_channels=7, kernel_size=3, stride=2, padding=2, in_channels=6
    ),
    "conv1d-same": layer(
        "conv1d", out_channels=4, kernel_size=[2], dilation=3, padding="same", groups=2
    ),
    "conv1d-depthwise": layer("conv1d", out_channels=6, kernel_size=5, groups=6, bias=False),
    "max_pool1d": layer("max_pool1d", **WINDOW, return_indices=False),
    "adaptive_max_pool1d-plain": layer("adaptive_max_pool1d", output_size=3, return_indices=False),
    "max_pool1d-dilated": layer("max_pool1d", kernel_size=2, dilation=3),
    "avg_pool1d": layer("avg_pool1d", **WINDOW),
    "avg_pool1d-unpadded": layer("avg_pool1d", **WINDOW, count_include_pad=False),
}
IMAGES = {
    **shared("2d", ["bilinear", "bicubic"]),
    **{
        f"depthwise-{n}": layer("conv2d", out_channels=6, groups=6, **o)
        for n, o in DEPTHWISE.items()
    },
    "depthwise-multiplied": layer("conv2d", out_channels=12, groups=6, kernel_size=3),
    "conv_transpose2d-uneven": layer(
        "conv_transpose2d",
        out_channels=5,
        kernel_size=[2, 3],
        stride=[3, 2],
        padding=[0, 1],
        output_padding=[2, 0],
        dilation=[1, 2],
    ),
    "adaptive_avg_pool2d-kept": layer("adaptive_avg_pool2d", output_size=[None, 2]),
    "adaptive_max_pool2d-kept": layer(
        "adaptive_max_pool2d", output_size=[3, None], return_indices=False
    ),
    "max_pool2d-plain": layer("max_pool2d", kernel_size=2, return_indices=False),
    "upsample2d-uneven": layer("upsample", scale_factor=[0.7, 2.5], mode="bilinear"),
}

CASES = [
    *(case(name, [entry], floats(6, 12)) for name, entry in SEQUENCES.items()),
    *(case(name, [entry], floats(6, 11, 9)) for name, entry in IMAGES.items()),
]
