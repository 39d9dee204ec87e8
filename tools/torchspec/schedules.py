"""A spec's "schedule"."""

from collections.abc import Callable

from torch.optim import Optimizer
from torch.optim import lr_scheduler as schedulers

from torchspec.values import Options, section


def _after_warmup(options: Options, optimizer: Optimizer, steps: int) -> schedulers.LRScheduler:
    kind = options.pop("type")
    if kind == "cosine":
        return schedulers.CosineAnnealingLR(optimizer, steps, **options)
    if kind == "linear":
        factors: Options = {"start_factor": 1.0, "end_factor": 0.0} | options
        return schedulers.LinearLR(optimizer, total_iters=steps, **factors)
    if kind == "step":
        return schedulers.StepLR(optimizer, **options)
    if kind == "one_cycle":
        peaks = [group["lr"] for group in optimizer.param_groups]
        return schedulers.OneCycleLR(optimizer, peaks, total_steps=steps, **options)
    return schedulers.LambdaLR(optimizer, lambda _step: 1.0)


def build_schedule(spec: Options, optimizer: Optimizer, steps: int) -> Callable[[int], None]:
    """A function to call before each step, with its number from 0. It sets the rates."""
    options: Options = section(spec, "schedule") if "schedule" in spec else {"type": "constant"}
    warmup = options.pop("warmup_steps", 0)
    scheduler = _after_warmup(options, optimizer, max(steps - warmup, 1))
    first_rates = [group["lr"] for group in optimizer.param_groups]

    def advance(step: int) -> None:
        if step > warmup:
            scheduler.step()
            return
        for group, rate in zip(optimizer.param_groups, first_rates, strict=True):
            group["lr"] = rate * (step + 1) / warmup if step < warmup else rate

    return advance
