"""IDX, .npy and .npz files, gzip, and what is not a file at all."""

import gzip
import os
import struct

from case import accepted, refused, write
from files import MIB, archive, bomb, claiming, gzipped, model, npy

LABELS = npy((2,)) + b"\0\1"


def train_on(content: bytes) -> str:
    write("x", content)
    write("y", LABELS)
    return f"train {model()} --data x --labels y"


def idx(*shape: int) -> bytes:
    return bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape)


@refused("the shape .* is too large")
def idx_shape_that_overflows() -> str:
    return train_on(idx(1 << 31, 1 << 31, 4))


@refused("truncated|too large")
def idx_size_that_wraps_in_32_bits() -> str:
    return train_on(idx(4, (1 << 30) + 1) + bytes(4))


@refused("longer than its header says|too large")
def file_whose_size_wraps_in_32_bits() -> str:
    arguments = train_on(idx(2, 2) + bytes(4))
    os.truncate("x", (1 << 32) + 16)
    return arguments


@refused("x: 73400320 rows: out of memory")
def more_rows_than_can_be_listed() -> str:
    write("x", gzip.compress(idx(70 * MIB) + bytes(70 * MIB)))
    spec = model(inputs={"x": {"shape": [1]}}, loss={"type": "mse", "target": "fc"})
    return f"train {spec} --data x"


@refused("too many axes")
def idx_of_255_axes() -> str:
    return train_on(idx(*[1] * 255) + b"\0")


@refused("longer than its header says")
def idx_followed_by_a_bomb() -> str:
    return train_on(gzipped(bomb(idx(2, 2), 8192)))


@refused("its header says 1073741836 bytes, which .* cannot unpack to")
def idx_that_claims_more_than_it_can_hold() -> str:
    return train_on(gzipped(bomb(idx(2, 1 << 29), 1)))


@refused("out of memory: it needs 1025 MiB.*run gunzip")
def idx_of_more_zeros_than_memory() -> str:
    return train_on(gzipped(bomb(idx(2, 1 << 29), 1024)))


@accepted()
def idx_of_honest_zeros() -> str:
    write("x", gzip.compress(idx(100, MIB) + bytes(100 * MIB)))
    return f"inspect {model(inputs={'x': {'shape': [None]}})} --data x"


@refused("unpacks to over 250 times its size")
def gzip_bomb_of_zeros() -> str:
    return train_on(gzipped(bomb(b"", 8192)))


@refused("unpacks to over 250 times its size")
def gzip_bomb_of_rows() -> str:
    return train_on(gzipped(bomb(b"a,b\n", 8192, b"0,1\n")))


@refused("unpacks to over 250 times its size")
def gzip_bomb_in_many_streams() -> str:
    return train_on(gzip.compress(b"a" * MIB) * 8192)


@refused("empty file")
def gzip_of_a_million_empty_streams() -> str:
    return train_on(gzip.compress(b"") * 1_000_000)


@refused("found a gzip file")
def gzip_within_gzip() -> str:
    return train_on(gzip.compress(gzipped(bomb(b"", 8192))))


@refused("header takes 4294967295 bytes; the limit is 65535")
def npy_header_of_4_gib() -> str:
    return train_on(b"\x93NUMPY\2\0\xff\xff\xff\xff{")


@refused("the shape .* is too large")
def npy_shape_that_overflows() -> str:
    return train_on(npy((1 << 32, 1 << 32), "<f4"))


@refused("truncated|too large")
def npy_length_that_wraps_in_32_bits() -> str:
    return train_on(npy(((1 << 32) + 2, 2)) + bytes(4))


@refused("no rows of values|too large")
def npy_of_endless_empty_rows() -> str:
    return train_on(npy((1 << 60, 0)))


@refused("more than 8 axes")
def npy_of_many_axes() -> str:
    return train_on(npy((1,) * 1000) + b"\0")


@refused("x: damaged: it is longer than its header says")
def npz_member_followed_by_a_bomb() -> str:
    return train_on(claiming({"x.npy": bomb(npy((2, 2)), 8192)}, "x.npy", 8192 * MIB))


@refused("x: damaged: it is longer than its header says")
def npz_member_larger_than_its_entry() -> str:
    return train_on(claiming({"x.npy": bomb(npy((2, 1 << 29)), 1024)}, "x.npy", 100))


@refused("x: out of memory.*store it unpacked")
def npz_of_more_zeros_than_memory() -> str:
    start = npy((2, 1 << 29))
    return train_on(claiming({"x.npy": bomb(start, 1024)}, "x.npy", len(start) + 1024 * MIB))


@refused("x: damaged: its checksum is wrong")
def npz_entry_that_claims_an_exabyte() -> str:
    return train_on(claiming({"x.npy": bomb(npy((2, 2)) + bytes(4), 0)}, "x.npy", 1 << 60))


@refused("it has 100001 members; the limit is 100000")
def npz_of_too_many_members() -> str:
    return train_on(archive({f"{i}": b"" for i in range(100_001)}))


@refused(r'no array "x", but has "\.\./x", "/x", ".*\[2J"')
def npz_names_are_only_names() -> str:
    return train_on(archive({f"{name}.npy": LABELS for name in ("../x", "/x", "\x1b[2J")}))


@refused("/dev/zero: it is a device")
def device_as_data() -> str:
    return f"train {model()} --data /dev/zero"


@refused("/dev/zero: it is a device")
def device_as_model() -> str:
    return "inspect /dev/zero"


@refused("has no train-images")
def pipe_in_an_mnist_folder() -> str:
    write("mnist/t10k-images-idx3-ubyte", idx(1, 2) + bytes(2))
    os.mkfifo("mnist/train-images-idx3-ubyte")
    return f"train {model()} --data mnist"
