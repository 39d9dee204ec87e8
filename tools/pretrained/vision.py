"""Image models' folders give their own libraries' outputs from PNG files, and follow peft's losses.

transformers' processors are those that resize with Pillow.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy
import timm
import torch
import transformers
from PIL import Image
from timm.models import save_for_hf
from torch import Tensor, nn
from torch.nn import functional

from pretrained.folders import ROWS, follow_peft, predict, published, roughen
from pretrained.rig import Check, Finding, Rig, compare
from torchspec import Options

# Wide, tall, too small and very tall. Some leave a crop an odd number of pixels to spare.
SIZES = [(411, 300), (250, 333), (97, 61), (280, 701)]
LABELS = ["a", "b", "c", "d"]


def write_images(rig: Rig, sizes: list[tuple[int, int]], classes: int = 1) -> list[Image.Image]:
    """Blots with sharp noise on them, in images/. Returns them in ttrain's order."""
    random = numpy.random.default_rng(0)
    images = []
    for number, (width, height) in enumerate(sizes):
        blots = Image.fromarray(random.integers(0, 256, (5, 5, 3), numpy.uint8))
        pixels = numpy.array(blots.resize((width, height)))
        pixels = pixels + random.integers(-60, 60, pixels.shape)
        images.append(Image.fromarray(pixels.clip(0, 255).astype(numpy.uint8)))
        folder = rig.folder / "images" / LABELS[number * classes // len(sizes)]
        folder.mkdir(parents=True, exist_ok=True)
        images[-1].save(folder / f"{number:03}.png")
    return images


def process(folder: Path, images: list[Image.Image]) -> Tensor:
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return processor(images, return_tensors="pt")["pixel_values"]


def compare_transformers(rig: Rig, folder: Path) -> Finding:
    """A model without a head gives its pooled features."""
    pixels = process(folder, write_images(rig, SIZES))
    (name,) = transformers.AutoConfig.from_pretrained(folder).architectures
    with torch.no_grad():
        output = getattr(transformers, name).from_pretrained(folder)(pixels)
    theirs = output.logits if "logits" in output else output.pooler_output.flatten(1)
    return compare(f"{name} {list(theirs.shape)}", predict(rig, folder, "--data=images"), theirs)


def compare_timm(rig: Rig, folder: Path) -> Finding:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        theirs = model(torch.stack([transform(image) for image in write_images(rig, SIZES)]))
    what = f"{model.pretrained_cfg['architecture']} {list(theirs.shape)}"
    return compare(
        f"{what} up to {theirs.abs().max():.1f}", predict(rig, folder, "--data=images"), theirs
    )


def check_published(repository: str, rig: Rig) -> Iterator[Finding]:
    compare_outputs = compare_timm if repository.startswith("timm/") else compare_transformers
    yield compare_outputs(rig, published(repository))


def calibrate(model: nn.Module, pixels: Tensor) -> None:
    """Gives batch norms real statistics, so that a deep random model's outputs stay near 1."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.train()(pixels)
    model.eval()


def check_timm_variants(names: list[str], rig: Rig) -> Iterator[Finding]:
    torch.manual_seed(0)
    for number, name in enumerate(names):
        cfg = {"input_size": (3, 64, 64), "crop_mode": ("center", "squash")[number % 2]}
        model = timm.create_model(name, num_classes=5, pretrained_cfg_overlay=cfg)
        roughen(model)
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        images = write_images(rig, SIZES)
        turned = [image.rotate(angle) for image in images for angle in range(0, 360, 45)]
        calibrate(model, torch.stack([transform(image) for image in turned]))
        save_for_hf(model, rig.folder / name, safe_serialization=True)
        yield compare_timm(rig, rig.folder / name)


def make_random(rig: Rig, family: str, options: Options, processor: Options) -> Path:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, id2label=dict(enumerate(LABELS)), **options)
    model = transformers.AutoModelForImageClassification.from_config(config)
    roughen(model)
    model.save_pretrained(rig.folder / family)
    kind = {"vit": "ViT", "dinov2": "Bit", "resnet": "ConvNext"}[family]
    getattr(transformers, f"{kind}ImageProcessor")(**processor).save_pretrained(rig.folder / family)
    return rig.folder / family


def check_random(family: str, options: Options, processor: Options, rig: Rig) -> Iterator[Finding]:
    yield compare_transformers(rig, make_random(rig, family, options, processor))


def check_lora(family: str, options: Options, processor: Options, rig: Rig) -> Iterator[Finding]:
    folder = make_random(rig, family, options, processor)
    pixels = process(folder, write_images(rig, [(50, 41)] * ROWS, len(LABELS)))
    targets = torch.arange(ROWS) * len(LABELS) // ROWS

    def loss(model: nn.Module, rows: slice) -> Tensor:
        return functional.cross_entropy(model(pixels[rows]).logits, targets[rows])

    base = transformers.AutoModelForImageClassification.from_pretrained(folder)
    yield follow_peft(rig, folder, ["--data=images", "--lora-rank=4"], base, loss)


SMALL: Options = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
VIT = (
    {**SMALL, "intermediate_size": 48, "image_size": [32, 48], "patch_size": 8, "qkv_bias": False},
    {"size": {"height": 32, "width": 48}},
)
DINOV2 = (
    {**SMALL, "image_size": 70},
    {"size": {"shortest_edge": 47}, "crop_size": {"height": 42, "width": 28}},
)
STAGES: Options = {"embedding_size": 16, "hidden_sizes": [16, 32, 48], "depths": [1, 2, 1]}
RANDOM: dict[str, tuple[str, Options, Options]] = {
    "vit": ("vit", *VIT),
    "dinov2": ("dinov2", *DINOV2),
    "swiglu": ("dinov2", {**DINOV2[0], "use_swiglu_ffn": True, "drop_path_rate": 0.1}, DINOV2[1]),
    "basic": ("resnet", {**STAGES, "layer_type": "basic"}, {"size": {"shortest_edge": 64}}),
    "bottleneck": (
        "resnet",
        {**STAGES, "downsample_in_first_stage": True, "downsample_in_bottleneck": True},
        {"size": {"shortest_edge": 384}},
    ),
}
PUBLISHED = {
    "mobilenetv3": "timm/mobilenetv3_small_100.lamb_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "resnet": "microsoft/resnet-50",
    "vit": "google/vit-base-patch16-224",
    "dinov2": "facebook/dinov2-small",
}
RESNETS = ["resnet10t", "resnet18d", "resnet26d", "resnet34", "resnext50_32x4d", "wide_resnet50_2"]
MOBILENETS = ["mobilenetv3_small_050", "mobilenetv3_large_100", "mobilenetv3_large_150d"]
MOBILENETS += ["tf_mobilenetv3_small_075", "tf_mobilenetv3_large_minimal_100"]

CHECKS: dict[str, Check] = {
    **{f"vision/{name}": partial(check_published, at) for name, at in PUBLISHED.items()},
    **{f"vision/random-{name}": partial(check_random, *how) for name, how in RANDOM.items()},
    "vision/random-resnets": partial(check_timm_variants, RESNETS),
    "vision/random-mobilenets": partial(check_timm_variants, MOBILENETS),
    "vision/lora-vit": partial(check_lora, "vit", *VIT),
    "vision/lora-dinov2": partial(check_lora, "dinov2", *DINOV2),
}
