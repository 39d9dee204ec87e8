"""Seeded random graphs with odd sizes. They find what only layers in company show: faults of
layout, fusion and memory reuse. Each type in turn is made to be part of one."""

import torch

from parity.case import Case, case, floats, ids, layer
from parity.recipes import RECIPES, Draft, Recipe

COUNT = 300
MOST_ELEMENTS = 6000
LOSSES = [layer("mse"), layer("huber", delta=0.5), layer("cross_entropy", label_smoothing=0.1)]
OPTIMIZERS = [
    layer("sgd", lr=0.01, momentum=0.5, weight_decay=0.5),
    layer("adamw", lr=0.01, betas=[0.6, 0.7], eps=0.01, weight_decay=0.5),
]


def _grow(draft: Draft, recipe: Recipe) -> bool:
    """Applies the recipe, unless PyTorch finds that it does not suit the tensor at hand."""
    length = len(draft.layers)
    try:
        recipe(draft)
        if draft.shape and 1 < draft.samples[draft.last][0].numel() <= MOST_ELEMENTS:
            return True
    except (AssertionError, IndexError, NotImplementedError, RuntimeError, ValueError):
        pass
    draft.rewind(length)
    return False


def _graph(seed: int) -> Case:
    recipes = [*RECIPES.values()]
    for attempt in range(100):
        draft = Draft(f"{seed}.{attempt}")
        shape = [draft.size() for _ in range(draft.randint(1, 3))]
        source = floats(*shape)
        draft.samples["x"] = torch.zeros(2, *shape)
        if draft.random() < 0.15:
            source = ids(11, *shape[:2])
            draft.samples["x"] = torch.zeros(2, *shape[:2], dtype=torch.int64)
            draft.add("embedding", num_embeddings=11, embedding_dim=draft.size())
        before, after = draft.randint(0, 3), draft.randint(1, 3)
        while before:
            before -= _grow(draft, draft.choice(recipes))
        if not _grow(draft, recipes[seed % len(recipes)]):
            continue
        while after:
            after -= _grow(draft, draft.choice(recipes))
        size = draft.choice([3, 4, 5, 7])
        return case(
            f"{seed:03}",
            draft.layers,
            source,
            rows=3 * size - (size > 3),
            loss=draft.choice(LOSSES if draft.shape[-1] > 1 else LOSSES[:2]),
            optimizer=draft.choice(OPTIMIZERS),
            train={"batch_size": size, "steps": 3},
        )
    raise ValueError(f"no tensor suits {[*RECIPES][seed % len(recipes)]}")


CASES = [_graph(seed) for seed in range(COUNT)]
