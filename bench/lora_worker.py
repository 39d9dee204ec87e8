"""PyTorch's side of the LoRA benchmark: trains with peft, and reports each step as ttrain does.

It has a fused optimizer, keeps no cache of keys and values, and takes its loss straight from the
logits, without the shifted copy that transformers would make.
"""

import json
import sys
import time

import numpy as np
import peft
import torch
import transformers
from torch.nn import functional

from bench.lora import BATCH, RANK, REPOSITORY, SPEC, TARGET


def train(data: str, threads: int, dropout: float) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    spec = json.loads(SPEC.read_bytes())
    rates = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), dropout)
    base = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, use_cache=False, **rates)
    settings = peft.LoraConfig(r=RANK, target_modules=[TARGET], fan_in_fan_out=True)
    model = peft.get_peft_model(base, settings).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, spec["optimizer"]["lr"], weight_decay=0, fused=True)
    arrays = np.load(data)
    batches = (torch.split(torch.from_numpy(arrays[name]), BATCH) for name in ("input_ids", "y"))
    for step, (ids, targets) in enumerate(zip(*batches, strict=True), 1):
        loss = functional.cross_entropy(model(ids).logits.flatten(0, 1), targets.flatten())
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained, spec["train"]["clip_grad_norm"])
        optimizer.step()
        optimizer.zero_grad()
        print(json.dumps({"event": "step", "step": step, "seconds": time.perf_counter()}))


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
