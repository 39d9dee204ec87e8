"""Linear layers, and what goes between them."""

from parity.case import case, floats, layer, raw

CASES = [
    case("linear", [layer("linear", out_features=19, in_features=37)], floats(37)),
    case("linear-no-bias", [layer("linear", out_features=5, bias=False)], floats(3, 2, 7)),
    case("linear-transposed", [layer("linear", out_features=19, transposed=True)], floats(3, 37)),
    case("linear-wide", [layer("linear", out_features=531)], raw(773)),
    case("linear-one-row", [layer("linear", out_features=35)], floats(67), train={"batch_size": 1}),
    case(
        "relu",
        [layer("relu"), layer("linear", out_features=9), layer("relu", inplace=True)],
        floats(21),
    ),
    case("flatten", [layer("flatten")], floats(3, 4, 5)),
    case("flatten-middle", [layer("flatten", start_dim=2, end_dim=-2)], floats(2, 3, 4, 5)),
    case("dropout", [layer("dropout", p=0.3)], floats(11)),
    case("dropout-none", [layer("dropout", p=0, inplace=True)], floats(11)),
    case(
        "dropout-all",
        [layer("dropout", name="gone", p=1), layer("add", inputs=["x", "gone"])],
        floats(11),
    ),
]
