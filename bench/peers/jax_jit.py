"""JAX with Optax: the whole step is one jitted function, which reuses its state's buffers."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from safetensors.numpy import load_file

from bench import Record
from bench.peers.jax_models import MODELS, Net, Tensors
from bench.peers.serving import Peer, Step, keep_heap, serve, training_losses

OPTIMIZERS = {
    "adam": optax.adam,
    "adamw": partial(optax.adamw, weight_decay=0.01),
    "sgd": optax.sgd,
}


def hold_to_cores(count: int) -> None:
    """XLA has no setting for threads: it starts one for each CPU that the process may use."""
    cores: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text(), cpu)
    order = dict.fromkeys([*cores.values(), *os.sched_getaffinity(0)])
    os.sched_setaffinity(0, list(order)[:count])


def read_weights(spec: Record, path: str) -> tuple[Tensors, Tensors]:
    """The parameters, in the layouts of jax_models.py, and the batch norms' statistics."""
    tables = [f"{layer['name']}.weight" for layer in spec["layers"] if "num_embeddings" in layer]
    weights, statistics = {}, {}
    for name, tensor in load_file(path).items():
        if ".running_" in name:
            statistics[name] = jnp.array(tensor)
        elif name in tables:
            weights[name] = jnp.array(tensor)
        elif tensor.dtype == np.float32:
            weights[name] = jnp.array(
                tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor.T
            )
    return weights, statistics


def training_step(spec: Record, weights: Tensors, statistics: Tensors, batch: Any) -> Step:
    options = dict(spec["optimizer"])
    optimizer = OPTIMIZERS[options.pop("type")](options.pop("lr"), **options)

    def objective(weights: Tensors, statistics: Tensors, x: Any, y: Any) -> tuple[Any, Tensors]:
        net = Net(spec, weights, statistics)
        logits = MODELS[spec["name"]](net, x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(), net.updated

    def update(state: Any, x: Any, y: Any) -> tuple[Any, Any]:
        weights, statistics, moments = state
        differentiate = jax.value_and_grad(objective, has_aux=True)
        (loss, statistics), gradients = differentiate(weights, statistics, x, y)
        changes, moments = optimizer.update(gradients, moments, weights)
        return (optax.apply_updates(weights, changes), statistics, moments), loss

    x = jnp.array(batch["x"].transpose(0, 2, 3, 1) if batch["x"].ndim == 4 else batch["x"])
    y = jnp.array(batch["y"])
    state = weights, statistics, jax.jit(optimizer.init)(weights)
    jitted = jax.jit(update, donate_argnums=0)

    def step() -> Any:
        nonlocal state
        state, loss = jitted(state, x, y)
        return loss.block_until_ready()

    return step


class Jax(Peer):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        keep_heap()
        hold_to_cores(threads)
        # Each step is waited for, so handing it to another thread would only add to its time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def train(self, spec_path: str, weights_path: str, batch: str) -> Record:
        spec = json.loads(Path(spec_path).read_bytes())
        weights, statistics = read_weights(spec, weights_path)
        parameters = sum(tensor.size for tensor in weights.values())
        step = training_step(spec, weights, statistics, np.load(batch))
        self.steps = {"JAX": step}
        return {"JAX": {"parameters": parameters, "losses": training_losses(step)}}


if __name__ == "__main__":
    serve(Jax)
