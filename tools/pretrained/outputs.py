"""A spec with the published file gives the original's outputs."""

from collections.abc import Iterator
from functools import partial

import torch

from pretrained.originals import ORIGINALS, LanguageModel, Original
from pretrained.rig import Check, Finding, Rig, compare

PROMPT_TOKENS = 6
NEW_TOKENS = 8


def check_generation(original: Original, model: torch.nn.Module, rig: Rig) -> Finding:
    ids = original.data(1)["input_ids"][:, :PROMPT_TOKENS]
    prompt = f"--tokens={','.join(map(str, ids[0].tolist()))}"
    options = [prompt, f"--length={NEW_TOKENS}", "--temperature=0"]
    ours = rig.run("generate", *original.arguments(), *options)[-1]["tokens"]
    for _ in range(NEW_TOKENS):
        ids = torch.cat([ids, original.output(model, {"input_ids": ids})[:, -1:].argmax(-1)], 1)
    theirs = ids[0, PROMPT_TOKENS:].tolist()
    verdict = "the same" if ours == theirs else f"{ours}, not {theirs}"
    return Finding(ours == theirs, f"the {NEW_TOKENS} likeliest next tokens: {verdict}")


def check_outputs(original: Original, rig: Rig) -> Iterator[Finding]:
    model, data = original.load(), original.data(3, large=True)
    with torch.no_grad():
        theirs = original.output(model, data)
    yield compare(f"outputs {list(theirs.shape)}", rig.predict(data, *original.arguments()), theirs)
    if isinstance(original, LanguageModel):
        yield check_generation(original, model, rig)


CHECKS: dict[str, Check] = {
    f"outputs/{original.name}": partial(check_outputs, original) for original in ORIGINALS
}
