"""Fine-tuning follows PyTorch's losses, and its weights go back into the original."""

from collections.abc import Iterator
from functools import partial

import safetensors.torch
import torch
from torch import nn

from parity.problem import Tensors
from pretrained.originals import ORIGINALS, Original
from pretrained.rig import Check, Finding, Rig, compare
from torchspec import Options
from torchspec.optimizers import build_optimizers
from torchspec.schedules import build_schedule

STEPS = 10


def tune(original: Original, model: nn.Module, spec: Options, data: Tensors) -> torch.Tensor:
    """Trains in PyTorch with the spec's optimizer, schedule and clipping. Returns the losses."""
    (optimizer,) = build_optimizers(spec, model, fused=True)
    set_rates = build_schedule(spec, optimizer, STEPS)
    losses = []
    for step in range(STEPS):
        batch = {name: rows.split(original.batch_size)[step] for name, rows in data.items()}
        set_rates(step)
        loss = original.loss(model, batch)
        loss.backward()
        if "clip_grad_norm" in spec["train"]:
            nn.utils.clip_grad_norm_(model.parameters(), spec["train"]["clip_grad_norm"])
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


def check_export(original: Original, rig: Rig, data: Tensors) -> Finding:
    """Of run.ttrain. Loading is strict, so a name that only one side has is an error."""
    rig.run("export", "run.ttrain", "--out=tuned.safetensors")
    model = original.load()
    safetensors.torch.load_model(model, rig.folder / "tuned.safetensors")
    batch = {name: rows[: original.batch_size] for name, rows in data.items()}
    with torch.no_grad():
        theirs = original.output(model, batch)
    return compare("exported into the original", rig.predict(batch, "run.ttrain"), theirs)


def check_steps(original: Original, rig: Rig) -> Iterator[Finding]:
    data = original.data(STEPS * original.batch_size)
    length = [f"--steps={STEPS}", f"--batch-size={original.batch_size}"]
    ours = rig.train(data, *original.arguments(), *original.tuning, *length)
    theirs = tune(original, original.load(), original.spec(), data)
    yield compare(f"{STEPS} losses, from {theirs[0]:.3f} to {theirs[-1]:.3f}", ours, theirs)
    yield check_export(original, rig, data)


CHECKS: dict[str, Check] = {
    f"steps/{original.name}": partial(check_steps, original) for original in ORIGINALS
}
