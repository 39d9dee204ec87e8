"""The command behind `make parity`."""

import argparse
import json
import sys
import warnings
from pathlib import Path

import torch

from parity.case import Case
from parity.cases import find_cases
from parity.compare import Verdict, run_case
from parity.coverage import uncovered
from parity.program import ProgramError
from parity.record import record


def run_cases(cases: list[Case], ttrain: Path) -> bool:
    verdicts = []
    for case in cases:
        try:
            verdict = run_case(case, ttrain)
        except (ProgramError, RuntimeError, TypeError, ValueError) as error:
            verdict = Verdict([f"{type(error).__name__}: {error}"])
        verdicts.append(verdict)
        if verdict.faults:
            print(f"FAIL {case.name}", *verdict.faults, json.dumps(case.spec), sep="\n     ")
        else:
            print(
                f"ok   {case.name:44} {verdict.worst:4.0%} of the tolerance:"
                f" {verdict.worst_error:.1e} in {verdict.worst_name}",
                flush=True,
            )
    failed = sum(bool(verdict.faults) for verdict in verdicts)
    print(
        f"{len(cases) - failed} of {len(cases)} cases match PyTorch {torch.__version__}."
        f" {sum(verdict.tensors for verdict in verdicts)} tensors were compared; the worst that"
        f" passed used {max(verdict.worst for verdict in verdicts):.0%} of its tolerance."
    )
    return failed == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="parity", description="Compare ttrain with PyTorch.")
    parser.add_argument("--ttrain", type=Path, default=Path("build/ttrain"))
    parser.add_argument("--record", type=Path, help="write recordings to this folder instead")
    parser.add_argument("patterns", nargs="*", help="globs such as 'pooling/*'; default: all")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using padding='same'|Implicit dimension choice")
    cases = find_cases(arguments.patterns or ["*"])
    if not cases:
        parser.error("no case matches")
    ttrain = arguments.ttrain.resolve()
    # Whole models are no substitute for a case that was made to show an option.
    written = [case for case in cases if not case.name.startswith(("graphs/", "workloads/"))]
    if arguments.record:
        return 0 if record(written, ttrain, arguments.record) else 1
    matched = run_cases(cases, ttrain)
    if arguments.patterns:
        return 0 if matched else 1
    graphs = [case for case in cases if case.name.startswith("graphs/")]
    gaps = [f"no case has {name}" for name in uncovered(written, ttrain)] + [
        f"no random graph has {name}"
        for name in uncovered(graphs, ttrain)
        if name.startswith("layer.") and ":" not in name
    ]
    for gap in gaps:
        print("FAIL", gap)
    return 0 if matched and not gaps else 1


if __name__ == "__main__":
    sys.exit(main())
