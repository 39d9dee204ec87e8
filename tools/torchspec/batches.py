"""Random batches that suit a spec."""

import torch
from torch import Tensor, nn

from torchspec.losses import Objective
from torchspec.structure import Model
from torchspec.values import Options, section


def synthetic_batch(spec: Options, model: Model, objective: Objective) -> list[Tensor]:
    """The arguments of `objective`, at the spec's batch size."""
    rows = section(spec, "train")["batch_size"]
    tables = [layer.num_embeddings for layer in model.modules() if isinstance(layer, nn.Embedding)]
    batch = []
    for name in section(spec, "inputs"):
        sample = model.sample(name)
        shape = [rows, *sample.shape[1:]]
        if sample.is_floating_point():
            batch.append(torch.randn(shape, dtype=sample.dtype))
        else:
            batch.append(torch.randint(min(tables, default=2), shape))
    if objective.needs_target:
        output = model.sample(objective.reads[0])
        if objective.type == "cross_entropy":
            batch.append(torch.randint(output.shape[-1], [rows, *output.shape[1:-1]]))
        else:
            batch.append(torch.rand([rows, *output.shape[1:]], dtype=output.dtype))
    return batch
