"""Measures ttrain beside PyTorch and OpenBLAS; docs/performance.md gives the method.

Only torch_worker imports PyTorch, and it runs in processes of its own.
"""

from typing import Any

# One JSON object: an event, a spec, a row of results.
Record = dict[str, Any]
