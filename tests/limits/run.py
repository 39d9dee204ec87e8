"""Runs ttrain on files that pass its limits, under caps on memory and stack, and checks each.

It prints the CPU time and peak memory of each, but asserts neither: the cap on time only ends
a run that would otherwise hang.
"""

import argparse
import fnmatch
import importlib
import multiprocessing
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from case import CASES, Case

CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def write_files(index: int, folder: str) -> str:
    os.chdir(folder)
    return CASES[index].write()


def run(command: list[str], folder: str, emulated: bool) -> tuple[int, str, resource.struct_rusage]:
    # qemu's own buffers count against the cap.
    memory, seconds = (512 << 20, 200) if emulated else (256 << 20, 20)
    # What docs/library.md asks of a thread. The arguments lie on the stack too.
    stack = (128 << 10) + len(" ".join(command))

    def set_caps() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not emulated:
            resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
        signal.alarm(5 * seconds)

    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=set_caps,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return process.returncode, output.read(1 << 20).decode(errors="replace"), usage


def judge(case: Case, status: int, output: str) -> str:
    if status != case.status:
        return f"expected status {case.status}, found {status}"
    if not re.search(case.message, output):
        return f"expected {case.message!r}"
    return "a control character was printed" if CONTROL_CHARACTERS.search(output) else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ttrain", type=os.path.abspath)
    parser.add_argument("patterns", nargs="*", help="of cases, such as 'formats/zip_*'")
    parser.add_argument("--emulator", default="", help="a command to run ttrain under")
    parser.add_argument("--verbose", action="store_true", help="print each case and its message")
    options = parser.parse_args()
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        # make sets NO_ONNX and NO_IMAGES for a build without those readers.
        if not os.environ.get(path.stem.replace("cases", "no").upper()):
            importlib.import_module(path.stem)

    costs: list[tuple[float, float]] = []
    failures = 0
    # A child's peak memory starts at its parent's, so another process writes the files.
    with multiprocessing.get_context("fork").Pool(1) as writer:
        for index, case in enumerate(CASES):
            name = f"{case.write.__module__.removeprefix('cases_')}/{case.write.__name__}"
            if not any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns or ["*"]):
                continue
            with tempfile.TemporaryDirectory() as folder:
                arguments = shlex.split(writer.apply(write_files, (index, folder)))
                command = [*shlex.split(options.emulator), options.ttrain, *arguments]
                status, output, usage = run(command, folder, bool(options.emulator))
            costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
            fault = judge(case, status, output)
            failures += bool(fault)
            if fault or options.verbose:
                print(f"{name:48} {costs[-1][0]:5.2f} s {costs[-1][1]:4.0f} MiB  {fault}")
                print(f"    {output.strip()[-300:]!r}", flush=True)
    seconds, memory = (max(column) for column in zip((0.0, 0.0), *costs, strict=True))
    print(
        f"limits: {len(costs)} cases, {failures} failed; "
        f"at most {seconds:.2f} s of CPU and {memory:.0f} MiB"
    )
    return int(failures > 0 or not costs)


if __name__ == "__main__":
    sys.exit(main())
