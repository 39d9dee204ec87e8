"""Arithmetic, sums, products, slices, joins, reshapes, parameters and constants."""

from typing import Any

from parity.case import Case, case, floats, ids, layer, mask, positive
from torchspec import Options

XZ = ["x", "z"]
IMAGE = floats(3, 5, 6)
# Its output, [batch, 4, 5, 6], is stored channels-last.
CONV = layer("conv2d", name="c", out_channels=4, kernel_size=1)


def both_layouts(name: str, *layers: Options) -> list[Case]:
    """Layers that read "c", once row-major and once channels-last."""
    return [
        case(name, [layer("mul", name="c", other=0.5), *layers], floats(4, 5, 6)),
        case(f"{name}-channels-last", [CONV, *layers], IMAGE),
    ]


def weight(*shape: int, **options: Any) -> Options:
    return layer("parameter", name="w", inputs=[], shape=[*shape], **options)


ARITHMETIC = [
    *[
        case(kind, [layer(kind, inputs=XZ)], {"x": positive(3, 1, 7), "z": positive(1, 5, 7)})
        for kind in ("add", "sub", "mul", "div", "maximum", "minimum")
    ],
    *[
        case(f"{kind}-number", [layer(kind, other=0.7)], floats(3, 7))
        for kind in ("add", "sub", "mul", "div", "maximum", "minimum")
    ],
    *[
        case(
            f"{kind}-mask",
            [layer(kind, name="m", inputs=["z"], other=1), layer("mul", inputs=["x", "m"])],
            {"x": floats(7), "z": ids(3, 7)},
        )
        for kind in ("eq", "ne", "lt", "le", "gt", "ge")
    ],
    case(
        "gt-tensor",
        [layer("gt", name="m", inputs=XZ), layer("mul", inputs=["x", "m"]), layer("add", other=1)],
        {"x": floats(7), "z": floats(1)},
    ),
    case(
        "where",
        [layer("where", inputs=["m", "x", "z"])],
        {"x": floats(3, 7), "z": floats(1, 7), "m": ids(2, 3, 1)},
    ),
    *both_layouts(
        "where-not-a-number",
        layer("gt", name="m", other=0),
        layer("constant", name="nothing", inputs=[], value=0),
        layer("div", name="undefined", inputs=["m", "m"]),
        layer("where", name="ones", inputs=["m", "undefined", "nothing"]),
        layer("where", inputs=["m", "c", "ones"]),
    ),
    case("alpha", [layer("sub", inputs=XZ, alpha=0.3)], {"x": floats(7), "z": floats(1)}),
    case("alpha-number", [layer("add", other=2, alpha=-0.3)], floats(7)),
    case("mul-three", [layer("mul", inputs=["x", "z", "x"])], {"x": floats(7), "z": floats(1)}),
    *[case(f"pow-{n}", [layer("pow", exponent=n)], floats(19)) for n in (0, 1, 2, 3)],
    *[case(f"pow-{n}", [layer("pow", exponent=n)], positive(19)) for n in (0.5, -1, -2, 0.7)],
    case(
        "pow-tensor",
        [layer("mul", name="e", inputs=["z"], other=0.3), layer("pow", inputs=["x", "e"])],
        {"x": positive(3, 7), "z": floats(1, 7)},
    ),
    *both_layouts(
        "squeeze-excite",
        layer("mean", name="s", dim=[2, 3], keepdim=True),
        layer("mul", inputs=["s", "c"]),
    ),
    case(
        "parameter-bare",
        [weight(6, init="normal", bare_name=True), layer("mul", inputs=["x", "w"])],
        floats(6),
    ),
    case(
        "parameter-buffer",
        [
            weight(6, init="normal", requires_grad=False),
            layer("mul", inputs=["x", "w"]),
            layer("linear", out_features=3),
        ],
        floats(6),
    ),
    *both_layouts("lower-rank", weight(6, init="normal"), layer("add", inputs=["c", "w"])),
]

SUMS = [
    *both_layouts("mean-space", layer("mean", dim=[-1, -2])),
    *both_layouts("mean-channels", layer("mean", dim=1)),
    *both_layouts("sum-apart", layer("sum", dim=[1, 3], keepdim=True)),
    *both_layouts("sum-height", layer("sum", dim=2)),
    *both_layouts("normalize", layer("normalize")),
    case("normalize-eps", [layer("normalize", dim=-1, eps=1.5, p=2)], floats(3, 7)),
    case(
        "masked-mean",
        [
            layer("unsqueeze", name="m", inputs=["z"], dim=-1),
            layer("sum", name="count", dim=1),
            layer("mul", inputs=["x", "m"]),
            layer("sum", name="total", dim=1),
            layer("div", inputs=["total", "count"]),
        ],
        {"x": floats(6, 7), "z": mask(6, dtype="int64")},
    ),
    case(
        "matmul", [layer("matmul", inputs=XZ)], {"x": floats(2, 1, 3, 7), "z": floats(1, 4, 7, 5)}
    ),
    *[
        case(f"matmul-{name}", [weight(*shape), layer("matmul", inputs=order)], floats(*row))
        for name, row, shape, order in [
            ("matrix", [7], [7, 3], ["x", "w"]),
            ("vector", [3, 7], [7], ["x", "w"]),
            ("dot", [7], [7], ["x", "w"]),
            ("heads", [2, 3, 7], [2, 7, 5], ["x", "w"]),
            ("left", [7, 5], [3, 7], ["w", "x"]),
        ]
    ],
]

SHAPES = [
    *both_layouts("slice", layer("slice", dim=-1, start=-5, end=99, step=2)),
    *both_layouts("slice-channels", layer("slice", dim=1, end=-1)),
    *both_layouts("select", layer("select", dim=2, index=-2)),
    *both_layouts("select-channel", layer("select", dim=1, index=1)),
    *both_layouts("pad", layer("pad", pad=[2, -1, -2, 3, 1, 0], value=0.5)),
    *[
        each
        for mode in ("reflect", "replicate", "circular")
        for each in both_layouts(f"pad-{mode}", layer("pad", pad=[2, 3, -1, 4], mode=mode))
    ],
    *both_layouts("cat", layer("relu", name="r"), layer("cat", inputs=["c", "r", "c"], dim=1)),
    *both_layouts("stack", layer("relu", name="r"), layer("stack", inputs=["c", "r"], dim=-2)),
    *both_layouts("reshape", layer("reshape", shape=[3, -1, 2])),
    *both_layouts("unflatten", layer("unflatten", dim=1, sizes=[-1, 2])),
    *both_layouts("transpose", layer("transpose", dim0=1, dim1=-1)),
    *both_layouts("permute", layer("permute", dims=[0, 2, 3, 1])),
    *both_layouts("permute-to-image", layer("permute", dims=[0, 3, 1, 2]), CONV | {"name": "d"}),
    *both_layouts(
        "expand", layer("mean", dim=2, keepdim=True), layer("expand", size=[-1, 4, 3, -1])
    ),
    case("squeeze", [layer("squeeze")], floats(1, 3, 1, 7), rows=11),
    case("squeeze-dim", [layer("squeeze", dim=[1, 2])], floats(1, 3, 1, 7)),
    case("cat-integers", [layer("cat", inputs=XZ, dim=1)], {"x": floats(7), "z": ids(3, 2)}),
    case(
        "fold-into-batch",
        [
            layer("flatten", start_dim=0, end_dim=1),
            layer("linear", out_features=3),
            layer("unflatten", dim=0, unflattened_size=[-1, 4]),
        ],
        floats(4, 7),
    ),
]

OWN_TENSORS = [
    case(
        "positional",
        [layer("positional_embedding", num_embeddings=9, embedding_dim=7)],
        floats(6, 7),
    ),
    case(
        "positional-offset",
        [layer("positional_embedding", num_embeddings=9, offset=2)],
        floats(6, 7),
    ),
    case(
        "class-token",
        [weight(1, 7, init="uniform", scale=0.1), layer("cat", inputs=["w", "x"], dim=1)],
        floats(4, 7),
        rows=11,
    ),
    case(
        "stack-parameter",
        [weight(7, init="ones"), layer("stack", inputs=["x", "w"], dim=1)],
        floats(7),
    ),
    *[
        case(
            f"constant-{name}",
            [layer("constant", name="k", inputs=[], **options), layer("mul", inputs=["x", "k"])],
            floats(2, 3),
        )
        for name, options in dict[str, Options](
            number={"value": 1.5},
            nested={"value": [[1, 2, 3], [-1, 0.5, 0]]},
            reshaped={"value": [1, 2], "shape": [2, 1]},
            repeated={"value": [1, 2, 3], "shape": [2, 3]},
        ).items()
    ],
]

CASES = ARITHMETIC + SUMS + SHAPES + OWN_TENSORS
