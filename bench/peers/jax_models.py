"""The workloads in JAX. Each is a function of a Net and a batch; sizes follow from the weights.

The weights have ttrain's names. Images are NHWC, kernels HWIO and matrices [in, out], as in Flax.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import relu, sigmoid

from bench import Record

Tensors = dict[str, Array]
# From the input's product, the state's product and the state, to the next state.
Cell = Callable[..., list[Array]]
EPSILON, MOMENTUM = 1e-5, 0.1
DEPTH = 4  # of dscnn and gpt


@dataclass
class Net:
    """The layers of one forward pass, which leaves batch norms' new statistics in `updated`."""

    spec: Record
    weights: Tensors
    statistics: Tensors
    updated: Tensors = field(default_factory=dict)

    def biased(self, name: str, x: Array) -> Array:
        return x + self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else x

    def linear(self, name: str, x: Array) -> Array:
        return self.biased(name, x @ self.weights[f"{name}.weight"])

    def embedding(self, name: str, ids: Array) -> Array:
        return self.weights[f"{name}.weight"][ids]

    def conv(self, name: str, x: Array, stride: int = 1, pad: tuple[int, int] = (1, 1)) -> Array:
        kernel = self.weights[f"{name}.weight"]
        padding = [(size, size) for size in pad]
        layout = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)
        return self.biased(name, y)

    def pointwise(self, name: str, x: Array) -> Array:
        return self.biased(name, x @ self.weights[f"{name}.weight"][0, 0])

    def depthwise(self, name: str, x: Array) -> Array:
        """As nine shifted products: XLA's grouped convolution is far slower on a CPU."""
        kernel = self.weights[f"{name}.weight"]
        _, height, width, _ = x.shape
        padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        first, *others = (
            padded[:, i : i + height, j : j + width] * kernel[i, j, 0]
            for i, j in product(range(3), repeat=2)
        )
        return sum(others, first)

    def batch_norm(self, name: str, x: Array) -> Array:
        rows = x.reshape(-1, x.shape[-1])
        mean = rows.mean(0)
        variance = jnp.square(rows).mean(0) - jnp.square(mean)
        unbiased = variance * len(rows) / (len(rows) - 1)
        for key, value in {f"{name}.running_mean": mean, f"{name}.running_var": unbiased}.items():
            self.updated[key] = (1 - MOMENTUM) * self.statistics[key] + MOMENTUM * value
        scale = lax.rsqrt(variance + EPSILON) * self.weights[f"{name}.weight"]
        return self.biased(name, (x - mean) * scale)

    def layer_norm(self, name: str, x: Array) -> Array:
        normal = jax.nn.standardize(x, epsilon=EPSILON)
        return self.biased(name, normal * self.weights[f"{name}.weight"])

    def attention(self, name: str, x: Array, heads: int) -> Array:
        qkv = x @ self.weights[f"{name}.in_proj_weight"] + self.weights[f"{name}.in_proj_bias"]
        q, k, v = (part.reshape(*x.shape[:2], heads, -1) for part in jnp.split(qkv, 3, -1))
        attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        return self.linear(f"{name}.out_proj", attended.reshape(x.shape))

    def recurrent(self, name: str, layer: int, cell: Cell, states: int, x: Array) -> Array:
        """`x` has time first. Its product is taken for all steps at once, outside the scan."""
        w_ih, b_ih, w_hh, b_hh = (
            self.weights[f"{name}.{part}_l{layer}"]
            for part in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )

        def advance(state: list[Array], from_input: Array) -> tuple[list[Array], Array]:
            state = cell(from_input, state[0] @ w_hh + b_hh, *state)
            return state, state[0]

        zeros = jnp.zeros((x.shape[1], len(w_hh)))
        return lax.scan(advance, [zeros] * states, x @ w_ih + b_ih)[1]


def lstm_cell(from_input: Array, from_state: Array, _h: Array, c: Array) -> list[Array]:
    i, f, g, o = jnp.split(from_input + from_state, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
    return [sigmoid(o) * jnp.tanh(c), c]


def gru_cell(from_input: Array, from_state: Array, h: Array) -> list[Array]:
    (xr, xz, xn), (hr, hz, hn) = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    new = jnp.tanh(xn + sigmoid(xr + hr) * hn)
    return [new + sigmoid(xz + hz) * (h - new)]


def max_pool(x: Array) -> Array:
    rows, height, width, channels = x.shape
    return x.reshape(rows, height // 2, 2, width // 2, 2, channels).max((2, 4))


def mlp(net: Net, x: Array) -> Array:
    return net.linear("4", relu(net.linear("2", relu(net.linear("0", x)))))


def cnn(net: Net, x: Array) -> Array:
    for name in ("0", "3"):
        x = max_pool(relu(net.conv(name, x)))
    flat = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
    return net.linear("9", relu(net.linear("7", flat)))


def resnet8(net: Net, x: Array) -> Array:
    x = relu(net.batch_norm("bn", net.conv("stem", x)))
    for stage, stride in {"stage1": 1, "stage2": 2, "stage3": 2}.items():
        y = relu(net.batch_norm(f"{stage}.bn1", net.conv(f"{stage}.conv1", x, stride)))
        y = net.batch_norm(f"{stage}.bn2", net.conv(f"{stage}.conv2", y))
        x = relu(y + (net.pointwise(f"{stage}.shortcut", x[:, ::2, ::2]) if stride == 2 else x))
    return net.linear("fc", x.mean((1, 2)))


def dscnn(net: Net, x: Array) -> Array:
    x = relu(net.batch_norm("bn", net.conv("stem", x, 2, (5, 1))))
    for block in map("body.{}".format, range(DEPTH)):
        x = relu(net.batch_norm(f"{block}.bn1", net.depthwise(f"{block}.depthwise", x)))
        x = relu(net.batch_norm(f"{block}.bn2", net.pointwise(f"{block}.pointwise", x)))
    return net.linear("fc", x.mean((1, 2)))


def recommender(net: Net, ids: Array) -> Array:
    states = net.recurrent("rnn", 0, gru_cell, 1, net.embedding("items", ids.T))
    return net.linear("head", states[-1])


def lstm(net: Net, ids: Array) -> Array:
    x = net.embedding("tok", ids.T)
    for layer in range(2):
        x = net.recurrent("rnn", layer, lstm_cell, 2, x)
    return net.linear("head", x.swapaxes(0, 1))


def gpt(net: Net, ids: Array) -> Array:
    heads = net.spec["blocks"]["decoder"]["layers"][1]["num_heads"]
    gelu = partial(jax.nn.gelu, approximate=False)
    x = net.embedding("tok", ids) + net.weights["pos.weight"][: ids.shape[1]]
    for block in map("h.{}".format, range(DEPTH)):
        x += net.attention(f"{block}.attn", net.layer_norm(f"{block}.ln1", x), heads)
        hidden = gelu(net.linear(f"{block}.up", net.layer_norm(f"{block}.ln2", x)))
        x += net.linear(f"{block}.down", hidden)
    return net.linear("head", net.layer_norm("ln", x))


MODELS: dict[str, Callable[[Net, Array], Array]] = {
    "online": mlp,
    **{model.__name__: model for model in (mlp, cnn, resnet8, dscnn, recommender, lstm, gpt)},
}
