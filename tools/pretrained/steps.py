"""Fine-tuning follows PyTorch's losses, and its weights go back into the original."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import safetensors.torch
import torch
from torch import Tensor, nn

from parity.problem import Tensors
from pretrained.originals import DISTILGPT2, MINILM, RESNET18, SMOLLM2, Original
from pretrained.rig import Check, Finding, Rig, compare
from torchspec import Options
from torchspec.optimizers import build_optimizers, freeze
from torchspec.schedules import build_schedule

STEPS = 10


def take_steps(model: nn.Module, spec: Options, loss_at: Callable[[int], Tensor]) -> Tensor:
    """Trains in PyTorch with the spec's optimizer, schedule and clipping. Returns the losses."""
    (optimizer,) = build_optimizers(spec, model, fused=True)
    set_rates = build_schedule(spec, optimizer, STEPS)
    losses = []
    for step in range(STEPS):
        set_rates(step)
        loss = loss_at(step)
        torch.autograd.backward(loss)
        if "clip_grad_norm" in spec["train"]:
            nn.utils.clip_grad_norm_(model.parameters(), spec["train"]["clip_grad_norm"])
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


def tune(original: Original, model: nn.Module, spec: Options, data: Tensors) -> Tensor:
    def loss_at(step: int) -> Tensor:
        return original.loss(model, {name: rows.chunk(STEPS)[step] for name, rows in data.items()})

    return take_steps(model, spec, loss_at)


def check_export(original: Original, rig: Rig, data: Tensors) -> Finding:
    """Of run.ttrain. Loading is strict, so a name that only one side has is an error."""
    rig.run("export", "run.ttrain", "--out=tuned.safetensors")
    model = original.load()
    safetensors.torch.load_model(model, rig.folder / "tuned.safetensors")
    batch = {name: rows[: original.batch_size] for name, rows in data.items()}
    with torch.no_grad():
        theirs = original.output(model, batch)
    return compare("exported into the original", rig.predict(batch, "run.ttrain"), theirs)


def check_steps(
    original: Original, changes: Options, precision: torch.dtype, rig: Rig
) -> Iterator[Finding]:
    """`changes` are to the spec, by "section.key". `precision` is PyTorch's."""
    data, spec, model = original.data(STEPS * original.batch_size), original.spec(), original.load()
    options = [*original.tuning, f"--steps={STEPS}", f"--batch-size={original.batch_size}"]
    for path, value in changes.items():
        section, key = path.split(".")
        spec[section][key] = value
        options.append(f"--set={path}={json.dumps(value)}")
    ours = rig.train(data, *original.arguments(), *options)
    freeze(spec, model)
    theirs = tune(original, model.to(precision), spec, data)
    yield compare(f"{STEPS} losses, from {theirs[0]:.3f} to {theirs[-1]:.3f}", ours, theirs)
    yield check_export(original, rig, data)


# With batch statistics, ResNet-18 amplifies rounding so much that PyTorch's own float32 run leaves
# its float64 one. So it takes small steps beside that one, or else has its norms frozen.
FROZEN_NORMS = {"optimizer.lr": 1e-4, "train.freeze": ["*bn?", "*downsample.1"]}

CHECKS: dict[str, Check] = {
    "steps/resnet18": partial(check_steps, RESNET18, {"optimizer.lr": 1e-5}, torch.float64),
    "frozen/resnet18": partial(check_steps, RESNET18, FROZEN_NORMS, torch.float32),
    **{
        f"steps/{text.name}": partial(check_steps, text, {}, torch.float32)
        for text in (MINILM, DISTILGPT2, SMOLLM2)
    },
}
