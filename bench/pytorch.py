"""The near end of a torch_worker process. PyTorch takes seconds to import, so one is kept."""

import json
import subprocess
import sys
from typing import Any

from bench.processes import RunError, environment

WORKER = (sys.executable, "-m", "bench.torch_worker")
# Otherwise glibc returns large tensors to the system, and each step faults their pages in again.
KEEPS_ITS_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class PyTorch:
    def __init__(self, variables: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        settings = environment() | KEEPS_ITS_HEAP | variables
        self.process = subprocess.Popen(WORKER, env=settings, stdin=pipe, stdout=pipe, text=True)

    def call(self, method: str, *arguments: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        if self.process.poll() is None:
            print(json.dumps([method, *arguments], default=str), file=self.process.stdin)
            self.process.stdin.flush()
            if answer := self.process.stdout.readline():
                return json.loads(answer)
        raise RunError(f"PyTorch's process ended before it answered {method}")

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
