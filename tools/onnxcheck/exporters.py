"""The ways in which PyTorch is asked to write a module as ONNX."""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

INPUT_NAMES = ["x", "mask", "types"]


@dataclass(frozen=True)
class Exporter:
    dynamo: bool
    opset: int
    rows: int  # of the example
    dynamic: bool  # whether the file says that the batch may have any size

    def write(self, module: nn.Module, example: list[Tensor], path: Path) -> None:
        """With dynamo the weights are external data, in a file beside `path`."""
        names = INPUT_NAMES[: len(example)]
        batch = torch.export.Dim("batch")
        shapes = [{0: batch} for _ in names] if self.dynamic and self.dynamo else None
        axes = {name: {0: "batch"} for name in names} if self.dynamic and not self.dynamo else None
        logging.disable(logging.WARNING)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module,
                tuple(example),
                path,
                input_names=names,
                dynamo=self.dynamo,
                opset_version=self.opset,
                dynamic_shapes=shapes,
                dynamic_axes=axes,
                verbose=False,
            )


EXPORTERS = {
    "script-old": Exporter(dynamo=False, opset=11, rows=2, dynamic=True),
    "script-new": Exporter(dynamo=False, opset=20, rows=1, dynamic=False),
    "dynamo-old": Exporter(dynamo=True, opset=18, rows=2, dynamic=True),
    "dynamo-new": Exporter(dynamo=True, opset=23, rows=1, dynamic=False),
}
