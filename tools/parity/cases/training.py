"""Schedules, groups, freezing, clipping, accumulation, and embeddings with sparse updates."""

import torch

from parity.case import case, floats, ids, layer

SCHEDULES = {
    "warm-up": layer("constant", warmup_steps=5),
    "cosine": layer("cosine"),
    "cosine-floor": layer("cosine", warmup_steps=3, eta_min=0.02),
    "linear": layer("linear", warmup_steps=2),
    "linear-rising": layer("linear", start_factor=0.2, end_factor=0.9),
    "step": layer("step", step_size=3, gamma=0.5, warmup_steps=1),
    "one-cycle": layer("one_cycle"),
    "one-cycle-three": layer(
        "one_cycle",
        pct_start=0.35,
        three_phase=True,
        anneal_strategy="linear",
        div_factor=4,
        final_div_factor=3,
        base_momentum=0.2,
        max_momentum=0.7,
    ),
    "one-cycle-plain": layer("one_cycle", cycle_momentum=False, warmup_steps=2),
}
GROUPS = [
    {"match": "fc.bias", "lr": 0.01, "weight_decay": 0},
    {"match": ["*.bias", "fc"], "weight_decay": 0.1, "lr_scale": 0.5},
]
NET = [
    layer("linear", name="fc", out_features=7),
    layer("linear", name="fc2", out_features=7),
    layer("linear", name="again", out_features=7, share="fc2"),
]
ADAM = layer("adam", lr=0.05, betas=[0.6, 0.7], eps=0.01)
CLASSES = {"type": "cross_entropy", "ignore_index": 0, "weight": [1, 5, 0.2, 1, 3, 1, 2]}

CASES = [
    case(
        f"schedule-{name}-{kind}",
        NET,
        floats(5),
        optimizer=layer(kind, lr=0.05 if kind != "rmsprop" else 0.005, groups=GROUPS),
        schedule=schedule,
        train={"steps": 12},
    )
    for name, schedule in SCHEDULES.items()
    for kind in (("sgd", "adamw", "rmsprop") if name == "one-cycle-three" else ("adamw",))
]
CASES += [
    case("groups", NET, floats(5), optimizer=ADAM | {"weight_decay": 0.5, "groups": GROUPS}),
    case(
        "train-only",
        NET,
        floats(5),
        optimizer=ADAM,
        train={"train_only": "*.bias", "freeze": "fc2"},
    ),
    case("freeze", NET, floats(5), optimizer=ADAM, train={"freeze": ["x", "fc2.weight"]}),
    case("clip", NET, floats(5), train={"clip_grad_norm": 0.1}),
    case("clip-loosely", NET, floats(5), train={"clip_grad_norm": 100}),
    case("accumulate", NET, floats(3, 5), loss=CLASSES, train={"accumulate": 2, "batch_size": 4}),
    case(
        "accumulate-sums",
        NET,
        floats(5),
        loss={"type": "mse", "reduction": "sum"},
        train={"accumulate": 3, "batch_size": 2, "clip_grad_norm": 0.5},
    ),
]


def table(**options: object) -> dict[str, object]:
    return layer("embedding", name="table", num_embeddings=40, embedding_dim=7, **options)


TWICE = [
    table(sparse=True),
    table(sparse=True) | {"name": "other", "share": "table", "inputs": ["b"]},
    layer("add", inputs=["table", "other"]),
]
TIED = [table(sparse=True), layer("linear", out_features=40, share="table")]

CASES += [
    case("embedding", [table()], ids(40, 3, 2), optimizer=ADAM),
    case("embedding-padding", [table(padding_idx=-38)], ids(4, 6), optimizer=ADAM),
    case("sparse", [table(sparse=True, padding_idx=1), *NET], ids(40, 3), optimizer=ADAM),
    case("sparse-sgd", [table(sparse=True)], ids(40, 3), optimizer=layer("sgd", lr=0.5)),
    case("sparse-momentum", [table(sparse=True)], ids(40, 3)),
    case("sparse-tied", TIED, ids(40, 3), optimizer=ADAM, train={"clip_grad_norm": 1}),
    case(
        "sparse-shared",
        TWICE,
        {"a": ids(40, 2), "b": ids(9, 2)},
        target=torch.randn,
        optimizer=ADAM,
        schedule=layer("cosine"),
        train={"accumulate": 2, "batch_size": 3, "clip_grad_norm": 0.05},
    ),
]
