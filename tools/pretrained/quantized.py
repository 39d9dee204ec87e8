"""The same short fine-tuning in float32, int8 and int4 ends at nearly the same held-out loss.

As a check it reads the manual. For other text: python -m pretrained.quantized --data FILE
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pretrained.rig import Check, Finding, Rig

TEXT = Path(__file__).parents[2] / "docs" / "training.md"
MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
MARGINS = {"int8": 0.01, "int4": 0.05}
STEPS, HELD_OUT_CHARACTERS = 10, 4000
TUNING = ("--max-tokens=64", "--batch-size=2", "--set=vars.dropout=0", "--force")


def held_out_loss(rig: Rig, model: str, kind: str, steps: int) -> float:
    options = (f"--quantize={kind}", f"--steps={steps}", *TUNING)
    rig.run("train", model, "--data=train.txt", "--out=run.ttrain", *options)
    return float(rig.run("eval", "run.ttrain", "--data=held-out.txt")[-1]["loss"])


def check_losses(model: str, data: Path, steps: int, rig: Rig) -> Iterator[Finding]:
    """The end of the text is held out, and each run is evaluated as it was trained."""
    text = data.read_text()
    cut = len(text) - min(HELD_OUT_CHARACTERS, len(text) // 2)
    (rig.folder / "train.txt").write_text(text[:cut])
    (rig.folder / "held-out.txt").write_text(text[cut:])
    exact = held_out_loss(rig, model, "none", steps)
    for kind, margin in MARGINS.items():
        loss = held_out_loss(rig, model, kind, steps)
        change = loss / exact - 1
        yield Finding(abs(change) <= margin, f"{kind}: {loss:.4f} for {exact:.4f} ({change:+.2%})")


CHECKS: dict[str, Check] = {
    f"quantized/{name}": partial(check_losses, model, TEXT, STEPS) for name, model in MODELS.items()
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="pretrained.quantized", description=__doc__)
    parser.add_argument("--ttrain", type=Path, default=Path("build/ttrain"))
    parser.add_argument("--data", type=Path, default=TEXT, help="plain text")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    arguments = parser.parse_args()
    passed = True
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(arguments.ttrain.resolve(), Path(folder), Path())
            for found in check_losses(MODELS.get(name, name), arguments.data, arguments.steps, rig):
                print(f"{'ok  ' if found.passed else 'FAIL'} {name:14} {found.text}", flush=True)
                passed &= found.passed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
