"""Models and files for the cases of the data's and the weights' readers."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Mapping

from case import write

MIB = 1 << 20
SPEC = {
    "format": 1,
    "inputs": {"x": {"shape": [2]}},
    "layers": [{"type": "linear", "name": "fc", "out_features": 2, "bias": False}],
    "loss": {"type": "cross_entropy"},
    "optimizer": {"type": "sgd"},
    "train": {"steps": 1},
}
WEIGHT = {"fc.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}}
EMPTY = {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}


def model(**changes: object) -> str:
    write("m.json", SPEC | changes)
    return "m.json"


def npy(shape: tuple[int, ...], kind: str = "|u1") -> bytes:
    """The header alone."""
    header = repr({"descr": kind, "fortran_order": False, "shape": shape}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def safetensors(header: object, body: bytes = bytes(16)) -> bytes:
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + body


def bomb(start: bytes, mebibytes: int, filler: bytes = b"\0") -> bytes:
    """A deflate stream of `start` and then of filler. A full flush lets one block be repeated."""
    packer = zlib.compressobj(9, wbits=-15)
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(filler * (MIB // len(filler))) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + block * mebibytes + packer.flush()


def gzipped(stream: bytes) -> bytes:
    """With a wrong checksum, which a reader that stops in time never reaches."""
    return b"\x1f\x8b\x08" + bytes(7) + stream + bytes(8)


def archive(members: Mapping[str, bytes | str], method: int = zipfile.ZIP_STORED) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", method) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return output.getvalue()


def claiming(members: Mapping[str, bytes | str], name: str, size: int) -> bytes:
    """An archive whose directory says that member `name` is a deflate stream of `size` bytes."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as writer:
        for member, content in members.items():
            writer.writestr(member, content)
        writer.getinfo(name).compress_type = zipfile.ZIP_DEFLATED
        writer.getinfo(name).file_size = size
    return output.getvalue()


def checkpoint(changes: Mapping[str, bytes | str]) -> dict[str, bytes | str]:
    """The members of one for SPEC."""
    return {
        "manifest.json": '{"format": 1}',
        "model.json": json.dumps(SPEC),
        "weights.safetensors": safetensors(WEIGHT),
        **changes,
    }
