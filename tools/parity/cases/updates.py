"""Optimizers, with settings far enough from the defaults to show within a few steps."""

from parity.case import case, floats, layer

OPTIMIZERS = {
    "sgd": layer("sgd"),
    "sgd-decay": layer("sgd", lr=0.1, weight_decay=0.5),
    "sgd-dampened": layer("sgd", lr=0.1, momentum=0.8, dampening=0.4),
    "sgd-nesterov": layer("sgd", lr=0.1, momentum=0.8, nesterov=True, weight_decay=0.5),
    "sgd-maximize": layer("sgd", lr=0.02, momentum=0.5, maximize=True, weight_decay=0.5),
    "adam-decoupled": layer("adam", lr=0.05, weight_decay=0.5, decoupled_weight_decay=True),
    "rmsprop": layer("rmsprop"),
    "rmsprop-decay": layer("rmsprop", alpha=0.6, eps=0.01, weight_decay=0.5, maximize=True),
    "rmsprop-centered": layer("rmsprop", alpha=0.7, eps=0.01, momentum=0.8, centered=True),
}
for kind in ("adam", "adamw"):
    OPTIMIZERS |= {
        kind: layer(kind),
        f"{kind}-decay": layer(kind, lr=0.05, weight_decay=0.5, betas=[0.6, 0.7], eps=0.01),
        f"{kind}-amsgrad": layer(kind, lr=0.05, betas=[0.6, 0.3], amsgrad=True),
        f"{kind}-maximize": layer(kind, lr=0.05, weight_decay=0.5, maximize=True),
    }

CASES = [
    case(
        name, [layer("linear", out_features=5)], floats(19), optimizer=optimizer, train={"steps": 8}
    )
    for name, optimizer in OPTIMIZERS.items()
]
