"""Where ResNet-18's training leaves PyTorch's, the cause is rounding.

At ordinary rates, a ReLU that rounding puts on the other side of 0 changes the gradients, and each
step magnifies the change. So float64 is the reference here, and PyTorch's float32 the yardstick.
"""

import json
from collections.abc import Iterator
from functools import partial

import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

from parity.problem import Tensors
from pretrained.originals import RESNET18
from pretrained.rig import TOLERANCE, Check, Finding, Rig
from pretrained.steps import STEPS, tune
from pretrained.transfer import read_pictures
from torchspec import Options

BATCH_SIZE, PIXELS = 8, 128
SETTINGS = [f"--batch-size={BATCH_SIZE}", f"--set=vars.size={PIXELS}", "--set=vars.classes=1000"]
LARGE_RATE = 1024  # so that a step of SGD shows the gradient to the last digit
DRIFT_RATIO = 3  # two chaotic runs can only be expected to stray by the same order


def photographs(rig: Rig, count: int) -> Tensors:
    images, labels = (torch.tensor(array[:count]) for array in read_pictures(rig, "t10k"))
    pixels = functional.interpolate(images[:, None].float(), PIXELS, mode="bilinear")
    return {"x": pixels.byte().repeat(1, 3, 1, 1), "y": labels.long()}


def smooth_network(rig: Rig) -> nn.Module:
    """With SiLU for ReLU and means for maxima, and the same as smooth.json."""
    spec = json.dumps(RESNET18.spec()).replace('"relu"', '"silu"').replace("max_pool", "avg_pool")
    (rig.folder / "smooth.json").write_text(spec)
    model = RESNET18.load()
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.ReLU):
            model.set_submodule(name, nn.SiLU())
    model.set_submodule("maxpool", nn.AvgPool2d(3, 2, 1))
    return model


def check_gradients(rig: Rig) -> Iterator[Finding]:
    """Without kinks, nothing but a fault can make a gradient differ."""
    data, model = photographs(rig, BATCH_SIZE), smooth_network(rig).double()
    _, init = RESNET18.arguments()
    optimizer = json.dumps({"type": "sgd", "lr": LARGE_RATE})
    rig.train(data, "smooth.json", init, *SETTINGS, "--steps=1", f"--set=optimizer={optimizer}")
    rig.run("export", "run.ttrain", "--out=stepped.safetensors")
    stepped = safetensors.torch.load_file(rig.folder / "stepped.safetensors")
    names, weights = zip(*model.named_parameters(), strict=True)
    gradients = torch.autograd.grad(RESNET18.loss(model, data), weights)
    errors = [
        ((weight.detach() - stepped[name]) / LARGE_RATE - gradient).norm() / gradient.norm()
        for name, weight, gradient in zip(names, weights, gradients, strict=True)
    ]
    worst = float(torch.stack(errors).max())
    yield Finding(worst <= TOLERANCE, f"{len(names)} gradients: within {worst:.1e} of their norms")


def check_drift(optimizer: Options, rig: Rig) -> Iterator[Finding]:
    data, spec = photographs(rig, STEPS * BATCH_SIZE), RESNET18.spec() | {"optimizer": optimizer}
    options = [*SETTINGS, f"--steps={STEPS}", f"--set=optimizer={json.dumps(optimizer)}"]
    ours = rig.train(data, *RESNET18.arguments(), *options)
    theirs = tune(RESNET18, RESNET18.load(), spec, data)
    exact = tune(RESNET18, RESNET18.load().double(), spec, data)
    our_drift, their_drift = (float((losses - exact).abs().max()) for losses in (ours, theirs))
    yield Finding(
        our_drift <= DRIFT_RATIO * their_drift,
        f"{STEPS} losses: {our_drift:.2f} from float64, and PyTorch's float32 {their_drift:.2f}",
    )


CHECKS: dict[str, Check] = {
    "gradients/resnet18": check_gradients,
    "drift-sgd/resnet18": partial(check_drift, {"type": "sgd", "lr": 1e-3, "momentum": 0.9}),
    "drift-adam/resnet18": partial(check_drift, {"type": "adam", "lr": 1e-4}),
}
