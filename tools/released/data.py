"""Made-up data of each kind. Twelve rows in batches of four make three steps an epoch."""

import json
import math
import random
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

ROWS = 12
Array = tuple[str, list[int], Sequence[float]]  # struct's code, the shape, the elements


def npy(array: Array) -> bytes:
    code, shape, values = array
    descr = {"f": "<f4", "q": "<i8", "B": "|u1"}[code]
    header = repr({"descr": descr, "fortran_order": False, "shape": tuple(shape)})
    header += " " * (-(len(header) + 11) % 64) + "\n"
    body = struct.pack(f"<{len(values)}{code}", *values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + body


def write_npz(path: Path, **arrays: Array) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), npy(array))


def floats(draw: random.Random, *shape: int) -> Array:
    return "f", list(shape), [draw.uniform(-1, 1) for _ in range(math.prod(shape))]


def integers(draw: random.Random, code: str, limit: int, *shape: int) -> Array:
    return code, list(shape), [draw.randrange(limit) for _ in range(math.prod(shape))]


def write_arrays(folder: Path, draw: random.Random) -> None:
    labels: Array = "q", [ROWS], [row % 3 for row in range(ROWS)]
    write_npz(folder / "vectors.npz", x=floats(draw, ROWS, 4), y=labels)
    write_npz(folder / "more-vectors.npz", x=floats(draw, ROWS, 4), y=labels)
    write_npz(folder / "pixels.npz", x=integers(draw, "B", 256, ROWS, 2, 6, 6), y=labels)
    write_npz(folder / "ids.npz", x=integers(draw, "q", 7, ROWS, 5), y=labels)
    write_npz(folder / "pairs.npz", query=floats(draw, ROWS, 4), item=floats(draw, ROWS, 4))


def write_half_weights(path: Path, draw: random.Random) -> None:
    """Those of the MLP: one layer in F16, and one in BF16."""
    shapes = {"fc.weight": [5, 4], "fc.bias": [5], "head.weight": [3, 5], "head.bias": [3]}
    header, body = {}, b""
    for name, shape in shapes.items():
        is_f16, start = name.startswith("fc"), len(body)
        for value in floats(draw, *shape)[2]:
            body += struct.pack("<e", value) if is_f16 else struct.pack("<f", value)[2:]
        dtype = "F16" if is_f16 else "BF16"
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, len(body)]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + body)


def write_tables(folder: Path, draw: random.Random) -> None:
    table = ["size,colour,depth,price,kind"]
    for row in range(16):
        depth = "" if row % 5 == 2 else f"{draw.uniform(0, 9):.1f}"
        colour, kind = draw.choice(["red", "green", "blue"]), ["oak", "ash", "élan"][row % 3]
        table.append(
            f"{draw.uniform(1, 5):.2f},{colour},{depth},{draw.uniform(90, 400):.1f},{kind}"
        )
    series = ["session,x,y,activity"] + [
        f"{'ab'[row // 14]},{draw.gauss(0, 1):.2f},{draw.gauss(9, 2):.2f},"
        + ["walk", "sit"][row // 5 % 2]
        for row in range(28)
    ]
    log = ["user,app,time"]
    for row in range(24):
        app = {16: "notes", 18: "chess"}.get(row, draw.choice(["mail", "maps", "music", "news"]))
        log.append(f"{'uvw'[row % 3]},{app},{1000 + 60 * row}")
    files = {"table": table, "series": series, "log": log[:17], "later-log": log}
    for name, lines in files.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def png(draw: random.Random, side: int) -> bytes:
    rows = b"".join(b"\0" + draw.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def write_data(folder: Path) -> None:
    draw = random.Random(1)
    folder.mkdir()
    write_arrays(folder, draw)
    write_half_weights(folder / "half.safetensors", draw)
    write_tables(folder, draw)
    (folder / "text.txt").write_text("the cat sat on the mat, and a rat ran at it.\n")
    for index in range(6):
        path = folder / "images" / ["day", "night"][index % 2] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png(draw, 6 + index))
