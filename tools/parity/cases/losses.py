"""The robust regression losses, the binary loss and the contrastive one."""

from parity.case import case, floats, layer, uniform

BINARY = "binary_cross_entropy_with_logits"
ELEMENT_WISE = {
    "l1": layer("l1"),
    "l1-sum": layer("l1", reduction="sum"),
    "huber": layer("huber"),
    "huber-delta": layer("huber", delta=0.3, reduction="sum"),
    "smooth_l1": layer("smooth_l1"),
    "smooth_l1-beta": layer("smooth_l1", beta=0.4, reduction="sum"),
    "smooth_l1-sharp": layer("smooth_l1", beta=0),
    "binary": layer(BINARY),
    "binary-labels": layer(BINARY, weight=[0.2, 3, 1, 0.5, 2], pos_weight=[4, 1, 0.3, 2, 0]),
    "binary-numbers": layer(BINARY, weight=0.3, pos_weight=3, reduction="sum"),
}
CONTRASTIVE = {
    "plain": layer("contrastive"),
    "dot": layer("contrastive", normalize=False, temperature=2, reduction="sum"),
    "symmetric": layer("contrastive", symmetric=True, temperature=0.5),
}
SLOWLY = layer("sgd", lr=0.005)
PAIR = {"a": floats(5), "b": floats(5)}

CASES = [
    *(
        case(name, [], floats(3, 5), loss=loss, target=uniform(0, 1), optimizer=SLOWLY)
        for name, loss in ELEMENT_WISE.items()
    ),
    *(
        case(
            f"{name}-layers", [], PAIR, loss=loss | {"input": "a", "target": "b"}, optimizer=SLOWLY
        )
        for name, loss in (
            ELEMENT_WISE | {f"contrastive-{key}": value for key, value in CONTRASTIVE.items()}
        ).items()
    ),
]
