"""rnn, gru and lstm."""

from typing import Any

from torch import rand

from parity.case import Case, Input, case, floats, layer, mask, raw

# Any steps may be missing, and in some rows all are.
HOLES = Input([4], lambda shape: (rand(shape) < 0.4) * 2.5)
DEEP: dict[str, Any] = {"num_layers": 2, "bidirectional": True}


def _cases(kind: str) -> list[Case]:
    def plain(name: str, batch_size: int = 5, **options: Any) -> Case:
        layers = [layer(kind, **({"hidden_size": 19} | options))]
        return case(f"{kind}-{name}", layers, floats(6, 7), train={"batch_size": batch_size})

    def masked(name: str, real: Input, **options: Any) -> Case:
        layers = [layer(kind, hidden_size=11, inputs=["x", "mask"], **options)]
        return case(f"{kind}-{name}", layers, {"x": floats(*real.shape, 3), "mask": real})

    return [
        plain("plain", input_size=7, batch_first=True),
        plain("no-bias", bias=False, num_layers=3),
        plain("bidirectional", **DEEP),
        plain("last", output="last", **DEEP),
        plain("one-row", batch_size=1, hidden_size=67),
        plain("dropout-all", num_layers=2, dropout=1),
        masked("padded-right", mask(7), **DEEP),
        masked("padded-left", mask(7, "left", "int64"), output="last"),
        masked("holes", HOLES, **DEEP),
        masked("holes-last", HOLES, output="last", **DEEP),
    ]


CASES = [
    *_cases("rnn"),
    *_cases("gru"),
    *_cases("lstm"),
    case("rnn-relu", [layer("rnn", hidden_size=21, nonlinearity="relu", **DEEP)], floats(5, 4)),
    case("lstm-long", [layer("lstm", hidden_size=33, proj_size=0, output="last")], raw(300, 2)),
]
