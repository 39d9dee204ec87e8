"""What the checks of encoders and of image models share: running ttrain on a model's folder."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy
import peft
import torch
from huggingface_hub import snapshot_download
from torch import Tensor, nn

from pretrained.rig import Finding, Rig, compare
from pretrained.steps import STEPS, take_steps

BATCH_SIZE = 4
ROWS = STEPS * BATCH_SIZE


def published(repository: str) -> Path:
    files = ["*.json", "vocab.txt", "model.safetensors"]
    return Path(snapshot_download(repository, allow_patterns=files))


def roughen(model: nn.Module) -> None:
    """Initial values hide mistakes: biases are 0, norms do nothing and outputs are tiny."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.is_floating_point():
                fan_in = tensor[0].numel() if tensor.dim() in (2, 4) else 25
                tensor += fan_in**-0.5 * torch.randn_like(tensor)
    model.eval()


def predict(rig: Rig, model: str | Path, *options: str) -> Tensor:
    rig.run("predict", model, *options, "--out=output.npy", "--force")
    return torch.from_numpy(numpy.load(rig.folder / "output.npy"))


def follow_peft(
    rig: Rig,
    folder: Path,
    options: list[str],
    base: nn.Module,
    loss: Callable[[nn.Module, slice], Tensor],
) -> Finding:
    """Both sides start from ttrain's first adapter and head. `loss` is of a slice of the rows."""
    options = [*options, "--no-shuffle", f"--batch-size={BATCH_SIZE}"]
    options += ["--set=vars.dropout=0", "--set=vars.attention_dropout=0", "--quantize=none"]
    rig.run("train", folder, *options, "--steps=0", "--out=start.ttrain", "--force")
    rig.run("export", "start.ttrain", "--adapter", "--out=start", "--force")
    events = rig.run("train", folder, *options, f"--steps={STEPS}", "--out=run.ttrain", "--force")
    ours = torch.tensor([event["loss"] for event in events if event["event"] == "step"])
    with zipfile.ZipFile(rig.folder / "run.ttrain") as archive:
        spec = json.loads(archive.read("model.json"))
    model = peft.PeftModel.from_pretrained(base, rig.folder / "start", is_trainable=True).eval()
    theirs = take_steps(
        model, spec, lambda step: loss(model, slice(step * BATCH_SIZE, (step + 1) * BATCH_SIZE))
    )
    return compare(f"{STEPS} LoRA losses, from {theirs[0]:.3f} to {theirs[-1]:.3f}", ours, theirs)
