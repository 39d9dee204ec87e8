"""Builds a ttrain spec in PyTorch, as the reference for speed and for numbers.

spec = json.loads(path.read_text())
model = Model(spec)                      # its state_dict has the names of ttrain's weights
objective = Objective(spec, model)
[optimizer] = build_optimizers(spec, model)
objective(*synthetic_batch(spec, model, objective)).backward()
"""

from torchspec.batches import synthetic_batch
from torchspec.losses import Objective
from torchspec.optimizers import build_optimizers
from torchspec.structure import Model
from torchspec.values import Options

__all__ = ["Model", "Objective", "Options", "build_optimizers", "synthetic_batch"]
