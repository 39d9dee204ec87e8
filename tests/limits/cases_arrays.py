"""IDX, .npy and .npz files, and gzip."""

import struct

from case import refused, write


@refused("the shape .* is too large")
def idx_shape_that_overflows() -> str:
    write("m.json", {"format": 1, "inputs": {"x": {"shape": [4]}}, "layers": [{"type": "relu"}]})
    write("x", b"\0\0\x08\x03" + struct.pack(">3I", 1 << 31, 1 << 31, 4))
    return "inspect m.json --data x"
