"""A `.xla` on jaxlib's CPU client."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jax  # also registers the LAPACK custom calls
import numpy as np
from jaxlib import _jax, lapack, xla_client

from tensorkiln.errors import ArtifactError, ExecutionError
from tensorkiln.runtime.values import Array

# XLA has no assertion on the CPU, so a failed check calls a built-in without its operand.
_HOW_A_CHECK_FAILS = "Wrong number of arguments: expected 1 but got 0"
_CHECK_FAILED = "a check in the program failed: a stack overflow, or a `match?` that no arm fits"


@cache
def cpu_device() -> Any:
    """On a client of our own, so that the caller's JAX is neither started nor configured."""
    return xla_client.make_cpu_client(asynchronous=False, num_devices=1).local_devices()[0]


class Module:
    def __init__(self, module: bytes, *_: object) -> None:
        """An executable knows its own device and outputs, which an IREE module must be told."""
        self._device = cpu_device()
        if b"lapack_" in module:  # this imports SciPy, which is slow; without it a call segfaults
            lapack._lapack.initialize()
        try:
            self._executable = self._device.client.deserialize_executable(
                module, xla_client.DeviceList((self._device,)), None
            )
        except _jax.JaxRuntimeError as error:
            raise ArtifactError(f"jaxlib cannot load this module: {error}") from None

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        try:
            results = self._executable.execute([self._to_device(array) for array in inputs])
            return [np.array(result) for result in results]
        except _jax.JaxRuntimeError as error:
            cause = _CHECK_FAILED if _HOW_A_CHECK_FAILS in str(error) else str(error)
            raise ExecutionError(cause) from None

    def _to_device(self, array: Array) -> Any:
        # `jax.device_put` would narrow 64-bit values unless the caller has enabled them.
        return xla_client.batched_device_put(
            jax.core.ShapedArray(array.shape, array.dtype),
            jax.sharding.SingleDeviceSharding(self._device),
            [array],
            [self._device],
            enable_x64=True,
        )
