"""What ttrain exports gives its results in transformers, peft, timm and llama.cpp.

The GGUF checks need llama.cpp's `llama-debug` on the PATH.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy
import peft
import timm
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from torch import Tensor

from pretrained import encoders
from pretrained.decoders import GATED, GEMMA, GPT2, LINEAR, LLAMA3, Small, make_folder
from pretrained.folders import predict, published
from pretrained.rig import Check, Finding, Rig, compare
from pretrained.token_samples import TRAINED

PROMPT = "They'll be at the café:  3.14159, 你好 🙂\n\tdon't   return x[i]->next;"
TUNING = ["--steps=3", "--lr=0.01", "--quantize=none", "--out=run.ttrain"]

# llama.cpp rounds both sides of each product to float16, so its logits are compared by this share
# of their range.
FLOAT16_SHARE = 1 / 200

# The tokenizer to train for each. GPT-2's own is used by the published models below.
SMALL = {
    "llama2": ("llama2", Small("llama", GATED | {"attention_bias": True, "rope_scaling": LINEAR})),
    "llama3": (
        "llama3",
        Small("llama", GATED | {"head_dim": 16, "rope_parameters": LLAMA3 | {"rope_theta": 500.0}}),
    ),
    "qwen2": ("qwen2", Small("qwen2", GATED | {"rope_theta": 300.0})),
    "qwen3": ("qwen2", Small("qwen3", GATED | {"head_dim": 16, "tie_word_embeddings": True})),
    "gemma3": (
        "gemma3",
        Small(
            "gemma3_text",
            GEMMA
            | {"sliding_window_pattern": 2, "rope_scaling": LINEAR, "rope_local_base_freq": 50.0}
            | {"final_logit_softcapping": 3.0},
            as_written=True,
        ),
    ),
    "gpt2": ("qwen2", Small("gpt2", GPT2 | {"n_positions": 128, "tie_word_embeddings": False})),
}


def run_llama_cpp(rig: Rig) -> tuple[list[int], Tensor]:
    """The ids of PROMPT by model.gguf, and the logits that follow them."""
    command = ["llama-debug", "-m", "model.gguf", "-p", PROMPT, "--save-logits", "-c", "128"]
    subprocess.run([*command, "-t", "1"], cwd=rig.folder, capture_output=True, check=True)
    saved = rig.folder / "data"
    ids = numpy.fromfile(saved / "llamacpp-model-tokens.bin", numpy.int32)
    logits = numpy.fromfile(saved / "llamacpp-model.bin", numpy.float32)
    return ids.tolist(), torch.from_numpy(logits)


def compare_decoder(folder: str | Path, rig: Rig) -> Iterator[Finding]:
    (rig.folder / "rows.jsonl").write_text(json.dumps({"text": PROMPT}) + "\n")
    rig.run("train", folder, "--data=rows.jsonl", *TUNING)
    rig.run("export", "run.ttrain", "--out=merged")
    ids = transformers.PreTrainedTokenizerFast.from_pretrained(rig.folder / "merged").encode(PROMPT)
    batch = {"input_ids": torch.tensor([ids])}
    ours = rig.predict(batch, "run.ttrain")
    with torch.no_grad():
        merged = transformers.AutoModelForCausalLM.from_pretrained(rig.folder / "merged")
        yield compare("the merged folder's logits", ours, merged(**batch).logits)
        rig.run("export", "run.ttrain", "--adapter", "--out=adapter")
        adapted = peft.AutoPeftModelForCausalLM.from_pretrained(
            rig.folder / "adapter", dtype=torch.float32
        )
        yield compare("the adapter's logits", ours, adapted(**batch).logits)
    if not shutil.which("llama-debug"):
        yield Finding(False, "GGUF: llama-debug is not on the PATH")
        return
    rig.run("export", "run.ttrain", "--out=model.gguf")
    their_ids, logits = run_llama_cpp(rig)
    yield Finding(their_ids == ids, f"llama.cpp's {len(their_ids)} ids, for {len(ids)}")
    last = ours[0, -1]
    share = float((last - logits).abs().max() / (last.max() - last.min()))
    yield Finding(share <= FLOAT16_SHARE, f"llama.cpp's logits: within {share:.1e} of their range")


def check_small(tokenizer_name: str, small: Small, rig: Rig) -> Iterator[Finding]:
    tokenizer = TRAINED[tokenizer_name]()
    ends = ("</s>", "<eos>", "<|eot_id|>", "<|im_end|>")
    end = next(token for token in ends if tokenizer.token_to_id(token) is not None)
    sizes = {
        "vocab_size": tokenizer.get_vocab_size() + 5,
        "bos_token_id": next(iter(tokenizer.encode("").ids), None),
        "eos_token_id": tokenizer.token_to_id(end),
    }
    sized = Small(small.family, small.config | sizes, small.as_written)
    folder = make_folder(sized, rig.folder / "model")
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=end)
    wrapped.save_pretrained(folder)
    return compare_decoder(folder, rig)


def check_published(repository: str, rig: Rig) -> Iterator[Finding]:
    published(repository)
    return compare_decoder(repository, rig)


def check_encoder(rig: Rig) -> Iterator[Finding]:
    folder, table = published(encoders.MINILM), encoders.write_table(rig, 8)
    merged, texts = rig.folder / "merged", encoders.FIRST[:8]
    rig.run("train", folder, table, "--text=first", "--target=label", *TUNING)
    rig.run("export", "run.ttrain", "--out=merged")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(merged)
    with torch.no_grad():
        theirs = model(**encoders.tokenize(merged, texts)).logits
    yield compare("a classifier's logits", predict(rig, "run.ttrain", table), theirs)
    labels = list(model.config.id2label.values())
    yield Finding(labels == sorted(encoders.LABELS), f"its labels: {labels}")

    rig.run("train", folder, table, "--text=first", "--text=second", *TUNING, "--force")
    rig.run("export", "run.ttrain", "--out=merged", "--force")
    vectors = SentenceTransformer(str(merged)).encode(texts, convert_to_tensor=True)
    yield compare("embeddings", predict(rig, "run.ttrain", table, "--text=first"), vectors)


def check_timm(rig: Rig) -> Iterator[Finding]:
    generator = numpy.random.default_rng(0)
    for index in range(6):
        path = rig.folder / "photos" / "abc"[index % 3] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        small = Image.fromarray(generator.integers(256, size=(9, 12, 3), dtype=numpy.uint8))
        small.resize((320, 240)).save(path)
    rig.run("train", published("timm/mobilenetv3_small_100.lamb_in1k"), "--data=photos", *TUNING)
    rig.run("export", "run.ttrain", "--out=merged")
    model = timm.create_model(f"local-dir:{rig.folder / 'merged'}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        theirs = model(prepare(Image.open(path))[None])
    yield compare("a classifier's logits", predict(rig, "run.ttrain", f"--data={path}"), theirs)
    labels = model.pretrained_cfg["label_names"]
    yield Finding(labels == ["a", "b", "c"], f"its labels: {labels}")


CHECKS: dict[str, Check] = {
    **{f"exports/small-{name}": partial(check_small, *small) for name, small in SMALL.items()},
    "exports/smollm2": partial(check_published, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "exports/distilgpt2": partial(check_published, "distilbert/distilgpt2"),
    "exports/minilm": check_encoder,
    "exports/mobilenetv3": check_timm,
}
