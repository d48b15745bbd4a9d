"""Small real models in JAX. `python examples/models.py DIR` writes each as HLO and StableHLO."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np


def _draw(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]


def _layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def transformer_block(tokens=32, width=64, heads=4):
    def block(x, w_qkv, w_out, w_up, w_down):
        q, k, v = (_layer_norm(x) @ w_qkv).reshape(tokens, 3, heads, -1).transpose(1, 2, 0, 3)
        scores = q @ k.swapaxes(1, 2) / (width // heads) ** 0.5
        scores = jnp.where(jnp.tri(tokens, dtype=bool), scores, -1e9)
        x += (jax.nn.softmax(scores) @ v).swapaxes(0, 1).reshape(tokens, width) @ w_out
        return x + jax.nn.gelu(_layer_norm(x) @ w_up) @ w_down

    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    return block, _draw((tokens, width), *shapes)


def cnn(size=28):
    def network(image, kernel1, kernel2, dense):
        x = image
        for kernel in (kernel1, kernel2):
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
            window = (1, 2, 2, 1)
            x = jax.lax.reduce_window(
                jax.nn.relu(x), -jnp.inf, jax.lax.max, window, window, "VALID"
            )
        return jax.nn.log_softmax(x.reshape(len(x), -1) @ dense)

    return network, _draw((2, size, size, 1), (3, 3, 1, 8), (3, 3, 8, 16), (size * size, 10))


def training_step(batch=16, width=32):
    def loss(weights, x, y):
        w1, b1, w2 = weights
        return jnp.mean((jnp.tanh(x @ w1 + b1) @ w2 - y) ** 2)

    def step(x, y, *weights):
        value, gradients = jax.value_and_grad(loss)(weights, x, y)
        return value, *(w - 0.1 * g for w, g in zip(weights, gradients, strict=True))

    return step, _draw((batch, width), (batch, 4), (width, 64), (64,), (64, 4))


MODELS = {"transformer_block": transformer_block, "cnn": cnn, "training_step": training_step}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, make in MODELS.items():
        function, arguments = make()
        lowered = jax.jit(function).lower(*arguments)
        (folder / f"{name}.mlir").write_text(lowered.as_text())
        (folder / f"{name}.hlo").write_text(lowered.as_text("hlo"))
