"""Functions of each element, and softmax."""

from dataclasses import replace

from parity.case import case, floats, layer, positive, uniform

PLAIN = ["identity", "gelu", "sigmoid", "tanh", "softplus", "abs", "neg"]
IN_PLACE = ["relu6", "hardtanh", "leaky_relu", "elu", "silu", "hardswish", "hardsigmoid"]
LAYERS = {
    **{kind: layer(kind) for kind in PLAIN + IN_PLACE},
    **{f"{kind}-inplace": layer(kind, inplace=True) for kind in IN_PLACE},
    "hardtanh-bounds": layer("hardtanh", min_val=-2.5, max_val=0.5),
    "leaky_relu-slope": layer("leaky_relu", negative_slope=-0.3),
    "elu-alpha": layer("elu", alpha=1.7),
    "gelu-tanh": layer("gelu", approximate="tanh"),
    "softplus-threshold": layer("softplus", beta=0.5, threshold=1),
    "softplus-negative": layer("softplus", beta=-2),
    "clamp-both": layer("clamp", min=-1.5, max=2),
    "clamp-min": layer("clamp", min=0.5),
    "clamp-max": layer("clamp", max=-0.5, min=None),
    "clamp-crossed": layer("clamp", min=1, max=-1),
}
# Reaches past every bend, such as relu6's at 6.
WIDE = replace(floats(37), make=uniform(-10, 10))
CHANNELS_LAST = layer("conv2d", out_channels=19, kernel_size=1)

CASES = [
    *(case(name, [entry], WIDE, optimizer=layer("sgd", lr=0.01)) for name, entry in LAYERS.items()),
    case("exp", [layer("exp")], floats(19)),
    *(case(kind, [layer(kind)], positive(19)) for kind in ["sqrt", "rsqrt", "log"]),
    case(
        "clamp-at-its-bound",
        [layer("linear", out_features=3, name="fc", bias=False), layer("clamp", min=0)],
        floats(5),
        weights={"fc.weight": uniform(0, 0)},
    ),
    *(
        case(f"{kind}-{name}-dim{dim}", [*before, layer(kind, dim=dim)], floats(3, 4, 21))
        for kind in ["softmax", "log_softmax"]
        for name, before in {"rows": [], "channels": [CHANNELS_LAST]}.items()
        for dim in [0, 1, 2, -1]
    ),
    case("softmax-no-dim", [layer("softmax")], floats(7)),
    case("log_softmax-no-dim", [layer("log_softmax")], floats(3, 2, 7)),
]
