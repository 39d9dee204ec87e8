"""A language model's folder gives transformers' logits, and its LoRA follows peft's losses."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import peft
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM

from pretrained.folders import published, roughen
from pretrained.rig import Check, Finding, Rig, compare
from pretrained.steps import STEPS, take_steps
from torchspec import Options

BATCH_SIZE, LENGTH = 2, 24
SIZES = {
    "vocab_size": 101,
    "hidden_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GATED = SIZES | {"intermediate_size": 72, "num_key_value_heads": 2, "rms_norm_eps": 0.01}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 6.0,
    "low_freq_factor": 1.5,
    "high_freq_factor": 5.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "factor": 3.0}
WINDOWS = {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}
GEMMA = GATED | {"head_dim": 8, "query_pre_attn_scalar": 5, "sliding_window": 6}
GPT2 = {"vocab_size": 101, "n_embd": 48, "n_layer": 3, "n_head": 4, "n_positions": 40}


@dataclass(frozen=True)
class Small:
    """A random model. With `as_written`, its config.json has only the keys that are given here, so
    that defaults and older spellings count; otherwise it is as transformers saves it now."""

    family: str
    config: Options
    as_written: bool = False
    dtype: torch.dtype = torch.float32
    saving: Options = field(default_factory=dict)


SMALL = {
    "llama": Small(
        "llama",
        GATED | {"head_dim": 16, "attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"},
        saving={"max_shard_size": "100KB"},
    ),
    "llama-defaults": Small("llama", SIZES | {"intermediate_size": 72}, as_written=True),
    "llama3": Small(
        "llama",
        GATED | {"tie_word_embeddings": True, "rope_parameters": LLAMA3 | {"rope_theta": 500.0}},
        dtype=torch.bfloat16,
    ),
    "llama3-old": Small(
        "llama", GATED | {"rope_theta": 500.0, "rope_scaling": LLAMA3}, as_written=True
    ),
    "llama-linear-old": Small(
        "llama",
        GATED | {"rope_scaling": {"type": "linear", "factor": 3.0}, "pad_token_id": 3},
        as_written=True,
        dtype=torch.float16,
    ),
    "qwen2": Small("qwen2", GATED | WINDOWS | {"rope_theta": 300.0}),
    "qwen2-old": Small(
        "qwen2",
        GATED | {"sliding_window": 5, "max_window_layers": 1, "tie_word_embeddings": True},
        as_written=True,
    ),
    "qwen3": Small("qwen3", GATED | {"head_dim": 16, "attention_bias": True}),
    "qwen3-old": Small("qwen3", GATED | WINDOWS | {"rope_theta": 300.0}, as_written=True),
    "gemma3": Small(
        "gemma3_text",
        GEMMA
        | {
            "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
            "rope_parameters": {
                "full_attention": LINEAR | {"rope_theta": 700.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            },
            "final_logit_softcapping": 3.0,
            "attention_bias": True,
            "tie_word_embeddings": False,
        },
    ),
    "gemma3-old": Small(
        "gemma3_text",
        GEMMA | {"sliding_window_pattern": 2, "rope_scaling": LINEAR, "rope_local_base_freq": 50.0},
        as_written=True,
        dtype=torch.bfloat16,
    ),
    "gpt2": Small(
        "gpt2",
        GPT2
        | {
            "n_inner": 72,
            "activation_function": "relu",
            "layer_norm_epsilon": 0.01,
            "scale_attn_by_inverse_layer_idx": True,
            "tie_word_embeddings": False,
        },
    ),
    "gpt2-unscaled": Small("gpt2", GPT2 | {"scale_attn_weights": False}, as_written=True),
}


def make_folder(small: Small, folder: Path) -> Path:
    written = json.dumps({"model_type": small.family, **small.config})
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**json.loads(written)))
    roughen(model)
    model.to(small.dtype).save_pretrained(folder, **small.saving)
    if small.as_written:
        (folder / "config.json").write_text(written)
    return folder


def logits_of(model: nn.Module, ids: Tensor) -> Tensor:
    logits: Tensor = model(input_ids=ids).logits
    return logits


def compare_folder(name: str | Path, folder: Path, rig: Rig) -> Iterator[Finding]:
    """`name` is the model as ttrain is given it. Both sides start from an adapter of peft's."""
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    torch.manual_seed(1)
    ids = torch.randint(base.config.vocab_size, (STEPS * BATCH_SIZE, LENGTH + 1))
    data = {"input_ids": ids[:, :-1], "y": ids[:, 1:]}
    batch = {"input_ids": data["input_ids"][:BATCH_SIZE]}
    with torch.no_grad():
        yield compare("logits", rig.predict(batch, name), logits_of(base, batch["input_ids"]))

    is_gpt2 = base.config.model_type == "gpt2"
    settings = peft.LoraConfig(
        r=4, lora_alpha=12, target_modules="all-linear", fan_in_fan_out=is_gpt2
    )
    model = peft.get_peft_model(base, settings).eval()
    model.save_pretrained(str(rig.folder / "start"))
    options = [f"--steps={STEPS}", f"--batch-size={BATCH_SIZE}", "--set=vars.dropout=0"]
    options += ["--quantize=none"]
    if is_gpt2:
        options += ["--set=vars.embedding_dropout=0", "--set=vars.attention_dropout=0"]
    ours = rig.train(data, name, "--init=start", *options)
    with zipfile.ZipFile(rig.folder / "run.ttrain") as archive:
        spec = json.loads(archive.read("model.json"))

    def loss_at(step: int) -> Tensor:
        rows = ids.chunk(STEPS)[step]
        return nn.functional.cross_entropy(logits_of(model, rows[:, :-1]).mT, rows[:, 1:])

    theirs = take_steps(model, spec, loss_at)
    yield compare(f"{STEPS} LoRA losses, from {theirs[0]:.3f} to {theirs[-1]:.3f}", ours, theirs)
    model.save_pretrained(str(rig.folder / "tuned"))
    with torch.no_grad():
        tuned = rig.predict(batch, name, "--init=tuned", "--force")
        yield compare("peft's adapter on top", tuned, logits_of(model, batch["input_ids"]))


def check_small(small: Small, rig: Rig) -> Iterator[Finding]:
    folder = make_folder(small, rig.folder / "model")
    return compare_folder(folder, folder, rig)


def check_published(repository: str, rig: Rig) -> Iterator[Finding]:
    return compare_folder(repository, published(repository), rig)


CHECKS: dict[str, Check] = {
    **{f"decoders/small-{name}": partial(check_small, small) for name, small in SMALL.items()},
    "decoders/smollm2": partial(check_published, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "decoders/gpt2": partial(check_published, "openai-community/gpt2"),
}
