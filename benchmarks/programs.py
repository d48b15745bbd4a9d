"""The six programs that speed is measured on. Each is a function of one input and its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from examples import models


@dataclass(frozen=True)
class Model:
    function: Callable
    input: np.ndarray
    weights: list

    @property
    def arguments(self):
        return [self.input, *self.weights]

    def lowered(self):
        return jax.jit(self.function).lower(*self.arguments)

    def with_weights_embedded(self, seed):
        """A new draw of the weights, as constants of the program."""
        weights = _draw(*(each.shape for each in self.weights), seed=seed)
        return replace(self, function=lambda x: self.function(x, *weights), weights=[])


def _draw(*shapes, seed=0):
    """Scaled by fan-in, so that values stay near 1 through any depth."""
    random = np.random.default_rng(seed)
    return [
        random.standard_normal(shape, np.float32) * np.float32(np.prod(shape[:-1]) ** -0.5)
        for shape in shapes
    ]


def _model(function, input_shape, *weight_shapes):
    values = np.random.default_rng(1).standard_normal(input_shape, np.float32)
    return Model(function, values, _draw(*weight_shapes))


def _convolve(x, kernel, stride=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride,) * 2, "SAME", dimension_numbers=layout)


def _pool(x, size):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), "SAME")


def mlp():
    def network(x, w1, b1, w2, b2, w3):
        return jax.nn.relu(jax.nn.relu(x @ w1 + b1) @ w2 + b2) @ w3

    return _model(network, (64, 784), (784, 512), (512,), (512, 512), (512,), (512, 10))


def transformer_block():
    block, arguments = models.transformer_block(tokens=128, width=256)
    return _model(block, *(each.shape for each in arguments))


def cnn():
    def network(x, *weights):
        for kernel in weights[:-1]:
            x = _pool(jax.nn.relu(_convolve(x, kernel)), 2)
        return jax.nn.log_softmax(x.reshape(len(x), -1) @ weights[-1])

    kernels = [(3, 3, 3, 32), (3, 3, 32, 64), (3, 3, 64, 128)]
    return _model(network, (8, 32, 32, 3), *kernels, (2048, 10))


def training_step():
    step, arguments = models.training_step(batch=256, width=784)
    return _model(step, *(each.shape for each in arguments))


def scan():
    def recur(xs, w, u, b):
        def cell(h, x):
            h = jnp.tanh(x @ w + h @ u + b)
            return h, h

        return lax.scan(cell, jnp.zeros((xs.shape[1], len(u))), xs)[1]

    return _model(recur, (32, 8, 64), (64, 128), (128, 128), (128,))


def resnet50(changed_layer=None):
    """For inference, with each batch norm as a scale and a bias. A changed layer is 5x5."""
    blocks, channels = [], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            size = 5 if len(blocks) == changed_layer else 3
            kernels = [
                (1, 1, channels, width),
                (size, size, width, width),
                (1, 1, width, 4 * width),
            ]
            kernels += [(1, 1, channels, 4 * width)] * (index == 0)
            blocks.append((2 if index == 0 and width > 64 else 1, kernels))
            channels = 4 * width

    def network(x, *weights):
        rest = iter(weights)

        def layer(x, stride=1):
            return _convolve(x, next(rest), stride) * next(rest) + next(rest)

        x = _pool(jax.nn.relu(layer(x, 2)), 3)
        for stride, kernels in blocks:
            y = layer(jax.nn.relu(layer(jax.nn.relu(layer(x)), stride)))
            x = jax.nn.relu(y + (layer(x, stride) if len(kernels) > 3 else x))
        return x.mean((1, 2)) @ next(rest) + next(rest)

    kernels = [(7, 7, 3, 64), *(kernel for _, each in blocks for kernel in each)]
    shapes = [shape for kernel in kernels for shape in (kernel, kernel[-1:], kernel[-1:])]
    return _model(network, (1, 224, 224, 3), *shapes, (2048, 1000), (1000,))


PROGRAMS = {
    "MLP": mlp,
    "Transformer block": transformer_block,
    "CNN": cnn,
    "Training step": training_step,
    "Scan": scan,
    "ResNet-50": resnet50,
}
