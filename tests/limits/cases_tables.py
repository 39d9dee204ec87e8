"""Tables, series and logs of events."""

import json

from case import accepted, refused, write
from files import MIB, archive, checkpoint, model

FEATURES = {"x": {"shape": ["$features"]}}
NUMBER = {"role": "number", "mean": 0, "std": 1}


def train_on(text: str, options: str = "--target y", inputs: object = FEATURES) -> str:
    write("t.csv", text)
    return f"train {model(inputs=inputs)} --data t.csv {options}"


def trained(columns: list[dict[str, object]], labels: list[str]) -> str:
    fitted = {
        "type": "table",
        "header": True,
        "window": 1,
        "columns": [*columns, {"name": "y", "role": "target"}],
        "target": {"labels": labels},
    }
    write("run.ttrain", archive(checkpoint({"data.json": json.dumps(fitted)})))
    return "run.ttrain"


@refused("line 1 has more than 500000 cells")
def too_many_columns() -> str:
    return train_on("1," * 20_000_000)


@refused("line 1, column 1: this cell is longer than 16 MiB")
def line_without_an_end() -> str:
    return train_on("a" * (64 * MIB))


@refused("line 3, column 1: this cell is longer than 16 MiB")
def quoted_cell_too_long() -> str:
    return train_on('a,y\n1,0\n"' + "\n" * (17 * MIB) + '",1\n')


@refused("it has no rows")
def nothing_but_line_breaks() -> str:
    return train_on("\n" * (32 * MIB))


@refused("more than 1000000 different labels")
def too_many_labels() -> str:
    return train_on("a,y\n" + "".join(f"1,c{i}\n" for i in range(1_000_001)))


@refused("more than 1000000 different labels or items")
def too_many_items() -> str:
    log = "item\n" + "".join(f"c{i}\n" for i in range(1_000_001))
    return train_on(log, "--item item", {"x": {"shape": [2], "dtype": "int64"}})


@accepted()
def column_of_ids() -> str:
    return train_on("a,b,y\n" + "".join(f"{i % 7},c{i},{i % 2}\n" for i in range(200_000)))


@accepted()
def many_columns_of_one_name() -> str:
    return train_on("a," * 20_000 + "y\n" + "1," * 20_000 + "0\n" + "2," * 20_000 + "1\n")


@refused('there is no column "c0"')
def many_columns_that_match_none() -> str:
    write("t.csv", "".join(f"d{i}," for i in range(100_000)) + "y\n" + "1," * 100_000 + "a\n")
    columns = [{"name": f"c{i}", **NUMBER} for i in range(100_000)]
    return f"eval {trained(columns, ['a', 'b'])} --data t.csv"


@refused("no class for the label")
def many_labels_that_match_none() -> str:
    write("t.csv", "a,y\n" + "".join(f"1,d{i}\n" for i in range(100_000)))
    run = trained([{"name": "a", **NUMBER}], [f"c{i}" for i in range(100_000)])
    return f"eval {run} --data t.csv"


@accepted()
def long_list_of_columns() -> str:
    write("t.csv", "a,b,y\n1,2,0\n3,4,1\n")
    data = {"target": "y", "ignore": "b," * 20_000}
    return f"train {model(inputs=FEATURES, data=data)} --data t.csv"


@refused("data.stride: 4294967296 is too large")
def stride_that_wraps_in_32_bits() -> str:
    write("t.csv", "a,y\n1,0\n5,1\n2,0\n")
    layers = [{"type": "flatten"}, {"type": "linear", "out_features": 1}]
    spec = model(inputs={"x": {"shape": ["$features", 2]}}, layers=layers, loss={"type": "mse"})
    return f"train {spec} --data t.csv --target y --set data.stride={1 << 32}"


@accepted(r"\[2J")
def escapes_in_names_and_labels() -> str:
    return train_on("\x1b[2J,b,y\n1,\x1b]0;a,\x1b[1m\n2,\x9b2J,b\n")


@accepted(r"\[2J")
def escape_in_a_stored_label() -> str:
    write("t.csv", "a,b,y\n1,2,\x1b[2J\n")
    run = trained([{"name": name, **NUMBER} for name in "ab"], ["\x1b[2J", "b"])
    return f"eval {run} --data t.csv"
