"""Batch, group, layer and RMS norms."""

from parity.case import case, floats, layer
from torchspec import Options

BATCH_NORMS: dict[str, Options] = {
    "plain": {},
    "options": {"num_features": 19, "eps": 0.3, "momentum": 0.6},
    "cumulative": {"momentum": None},
    "no-affine": {"affine": False},
    "no-bias": {"bias": False},
    "untracked": {"track_running_stats": False},
}
GROUP_NORMS: dict[str, Options] = {
    "one": {"num_groups": 1},
    "options": {"num_groups": 3, "num_channels": 18, "eps": 0.3},
    "instance": {"num_groups": 18, "affine": False},
    "no-bias": {"num_groups": 2, "bias": False},
}
ROW_NORMS: dict[str, Options] = {
    "plain": {},
    "options": {"normalized_shape": 21, "eps": 0.3},
    "axes": {"normalized_shape": [4, 21]},
    "no-affine": {"elementwise_affine": False},
}
CONVOLUTION = layer("conv2d", name="conv", out_channels=18, kernel_size=3, padding=1, bias=False)

CASES = [
    *(
        case(f"{kind}-{name}", [layer(kind, **options)], floats(*shape))
        for kind, shape, forms in [
            ("batch_norm1d", [19, 7], BATCH_NORMS),
            ("batch_norm2d", [19, 3, 5], BATCH_NORMS),
            ("group_norm", [18, 3, 5], GROUP_NORMS),
            ("layer_norm", [3, 4, 21], ROW_NORMS | {"no-bias": {"bias": False}}),
            ("rms_norm", [3, 4, 21], ROW_NORMS | {"offset": {"weight_offset": 1}}),
        ]
        for name, options in forms.items()
    ),
    case("batch_norm1d-features", [layer("batch_norm1d")], floats(19)),
    case("group_norm-features", [layer("group_norm", num_groups=2)], floats(18)),
    case("layer_norm-image", [CONVOLUTION, layer("layer_norm")], floats(3, 4, 5)),
    case(
        "residual",
        [
            CONVOLUTION,
            layer("batch_norm2d", name="norm"),
            layer("add", inputs=["norm", "conv"]),
            layer("relu"),
            layer("group_norm", num_groups=3),
            layer("relu6"),
        ],
        floats(3, 23, 25),
    ),
]
