"""Measures ttrain beside its peers; docs/results.md gives the method.

Only the modules in peers/ import a peer's library, and they run in processes of their own.
"""

from typing import Any

# One JSON object: an event, a spec, a row of results.
Record = dict[str, Any]

# Before any timing, a peer must show ttrain's losses over this many steps.
CHECKED_STEPS = 3
