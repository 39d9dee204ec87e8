"""The command behind `make check-pretrained`."""

import argparse
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import torch
import transformers

from parity.program import ProgramError
from pretrained import (
    chats,
    decoders,
    encoders,
    exports,
    generation,
    lora,
    outputs,
    quantized,
    rounding,
    steps,
    teaching,
    tokens,
    transfer,
    vision,
)
from pretrained.rig import Check, Finding, Rig

# A job is a module with CHECKS, whose names are "job/model".
CHECKS: dict[str, Check] = {
    **outputs.CHECKS,
    **generation.CHECKS,
    **steps.CHECKS,
    **rounding.CHECKS,
    **lora.CHECKS,
    **quantized.CHECKS,
    **decoders.CHECKS,
    **transfer.CHECKS,
    **chats.CHECKS,
    **encoders.CHECKS,
    **vision.CHECKS,
    **tokens.CHECKS,
    **exports.CHECKS,
    **teaching.CHECKS,
}


def run_check(name: str, rig: Rig) -> bool:
    try:
        findings = list(CHECKS[name](rig))
    except ProgramError as error:
        findings = [Finding(False, str(error))]
    for finding in findings:
        print(f"{'ok  ' if finding.passed else 'FAIL'} {name:20} {finding.text}", flush=True)
    return all(finding.passed for finding in findings)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pretrained", description=__doc__)
    parser.add_argument("--ttrain", type=Path, default=Path("build/ttrain"))
    parser.add_argument("--fashion-mnist", type=Path, required=True)
    parser.add_argument("patterns", nargs="*", help="globs such as '*/minilm'; default: all")
    arguments = parser.parse_args()
    patterns = arguments.patterns or ["*"]
    names = [name for name in CHECKS if any(fnmatchcase(name, pattern) for pattern in patterns)]
    if not names:
        parser.error(f"no check matches; there are {', '.join(CHECKS)}")
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    passed = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(arguments.ttrain.resolve(), Path(folder), arguments.fashion_mnist)
            passed += run_check(name, rig)
    print(f"{passed} of {len(names)} checks pass, against PyTorch {torch.__version__}.")
    return 0 if passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
