"""Blocks, vars, repeat, share and several inputs."""

from parity.case import case, floats, layer

BLOCKS = {
    "residual": {
        "args": {"width": None, "bias": True},
        "layers": [
            layer("linear", name="fc", out_features="$width", bias="$bias"),
            layer("relu", name="act"),
            layer("add", inputs=["input", "act"]),
        ],
    },
    "mix": {
        "inputs": ["main", "side"],
        "layers": [
            layer("residual", name="inner", width=7, bias=False),
            layer("add", inputs=["inner", "side"]),
        ],
    },
}
PAIR = {"x": floats(7), "z": floats(7)}
FC = layer("linear", name="fc", out_features=7)

CASES = [
    case("block", [layer("residual", width="$width")], floats(7), blocks=BLOCKS, vars={"width": 7}),
    case("repeat-layer", [FC | {"repeat": 3}], floats(7)),
    case(
        "repeat-block", [layer("mix", name="a.b", repeat=2, inputs=["x", "z"])], PAIR, blocks=BLOCKS
    ),
    case(
        "reach-into-block",
        [
            layer("residual", name="body", width=7, repeat=2),
            layer("add", inputs=["body", "body.0.fc"]),
        ],
        floats(7),
        blocks=BLOCKS,
    ),
    case("read-twice", [layer("add", inputs=["x", "x"])], floats(7)),
    case(
        "share-layer",
        [FC, layer("relu"), layer("linear", out_features=7, share="fc")],
        floats(7),
        optimizer=layer("adamw", lr=0.05, weight_decay=0.5),
    ),
    case(
        "share-own-bias",
        [FC | {"bias": False}, layer("linear", out_features=7, share="fc")],
        floats(7),
    ),
    case(
        "share-repeat",
        [
            layer("residual", name="left", width=7, repeat=2),
            layer("residual", name="right", width=7, repeat=2, share="left", inputs=["z"]),
            layer("add", inputs=["left", "right"]),
        ],
        PAIR,
        blocks=BLOCKS,
        optimizer=layer("sgd", lr=0.01),
    ),
]
