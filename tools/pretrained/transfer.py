"""On a folder of a few hundred images, published weights beat random ones."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy
from PIL import Image

from pretrained.originals import RESNET18
from pretrained.rig import Check, Finding, Rig

CLASSES = 10
TRAINING_IMAGES = 300
HELD_OUT_IMAGES = 1000
SETTINGS = ["--set=vars.size=112"]


def read_idx(path: Path, header_bytes: int) -> numpy.ndarray:
    return numpy.frombuffer(gzip.decompress(path.read_bytes()), numpy.uint8, offset=header_bytes)


def read_pictures(rig: Rig, part: str) -> tuple[numpy.ndarray, numpy.ndarray]:
    images = read_idx(rig.fashion_mnist / f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx(rig.fashion_mnist / f"{part}-labels-idx1-ubyte.gz", 8)
    return images, labels


def write_pictures(rig: Rig, part: str, count: int) -> None:
    """The first of each class in that part of Fashion-MNIST, as a folder for each class."""
    images, labels = read_pictures(rig, part)
    for label in range(CLASSES):
        folder = rig.folder / part / f"class{label}"
        folder.mkdir(parents=True)
        for index in numpy.flatnonzero(labels == label)[: count // CLASSES]:
            Image.fromarray(images[index]).save(folder / f"{index}.png")


def held_out_accuracy(rig: Rig, *model: str) -> float:
    rig.run("train", *model, *SETTINGS, "--data=train", "--out=run.ttrain", "--force")
    return rig.run("eval", "run.ttrain", "--data=t10k")[-1]["accuracy"]


def check_transfer(rig: Rig) -> Iterator[Finding]:
    write_pictures(rig, "train", TRAINING_IMAGES)
    write_pictures(rig, "t10k", HELD_OUT_IMAGES)
    spec, init = RESNET18.arguments()
    tuned, scratch = held_out_accuracy(rig, spec, init, "--reinit=fc"), held_out_accuracy(rig, spec)
    yield Finding(tuned > scratch, f"accuracy {tuned:.1%} fine-tuned, {scratch:.1%} from scratch")


CHECKS: dict[str, Check] = {"transfer/resnet18": check_transfer}
