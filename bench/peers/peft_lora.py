"""PyTorch with peft. It has a fused optimizer, keeps no cache of keys and values, and takes its
loss straight from the logits, without the shifted copy that transformers would make."""

import re
from itertools import cycle
from pathlib import Path

import peft
import torch
import transformers
from torch.nn import functional

from bench import Record
from bench.peers.serving import Peer, keep_heap, serve

# ttrain's defaults for a language model.
ADAPTERS: Record = {"r": 8, "lora_alpha": 16, "target_modules": "all-linear"}
RATE, MOST_GRADIENT_NORM = 0.001, 1


def peak_bytes() -> int:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


class Peft(Peer):
    """A process trains once, so that its peak memory is that of one model."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        torch.set_flush_denormal(True)
        torch.set_num_threads(threads)
        transformers.logging.disable_progress_bar()

    def train(self, name: str, dtype: str, dropout: float, ids: list[list[list[int]]]) -> Record:
        """Prepares no side in bfloat16 on a CPU where oneDNN lacks it: a step takes minutes."""
        if dtype == "bfloat16" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return {}
        base = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=getattr(torch, dtype), use_cache=False, local_files_only=True
        )
        settings = peft.LoraConfig(**ADAPTERS, lora_dropout=dropout)
        model = peft.get_peft_model(base, settings, autocast_adapter_dtype=False).train()
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, RATE, weight_decay=0, fused=True)
        batches = cycle(torch.tensor(ids))

        def step() -> torch.Tensor:
            rows = next(batches)
            logits = model(rows[:, :-1]).logits
            loss = functional.cross_entropy(logits.flatten(0, 1).float(), rows[:, 1:].flatten())
            del logits
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(trained, MOST_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            return loss

        # Later losses depend on how the adapters were drawn.
        losses = [step().item()]
        # PyTorch is smaller before it keeps its heap, and faster after. It is given both.
        self.peak_bytes = peak_bytes()
        keep_heap()
        step()
        side = f"peft {dtype}"
        self.steps = {side: step}
        return {side: {"parameters": sum(each.numel() for each in trained), "losses": losses}}

    def turn(self, side: str, seconds: float, least_steps: int) -> Record:
        return super().turn(side, seconds, least_steps) | {"bytes": self.peak_bytes}


if __name__ == "__main__":
    serve(Peft)
