"""A `.vmfb` on IREE's runtime."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import iree.runtime as rt
import numpy as np

from tensorkiln.errors import ArtifactError, ExecutionError, IncompatibleError
from tensorkiln.runtime.device_arrays import DeviceArray
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import REFLECTION_KEY, ModuleLabel
from tensorkiln.schema.signature import Tensor

_ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    **{f"int{bits}": f"SINT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"complex{bits}": f"COMPLEX_{bits}" for bits in (64, 128)},
}
WEIGHTS_SCOPE = "model"
# The largest buffer to keep, how much to keep in all, and how many buffers.
_CACHING_ALLOCATOR = "caching:*=256mib;512mib;64"
_FAILURES = (RuntimeError, ValueError, IndexError, NotImplementedError, MemoryError)


def read_label(module: bytes) -> ModuleLabel:
    """What a bare module says of itself. Reading it runs none of its code."""
    try:
        # Each is named, because a function keeps neither its module nor its instance alive.
        instance = rt.VmInstance()
        loaded = rt.VmModule.copy_buffer(instance, module)
        main = loaded.lookup_function("main")
    except _FAILURES as error:
        raise ArtifactError(f"not a .kiln bundle, a .xla or a .vmfb that loads: {error}") from None
    if main is None or REFLECTION_KEY not in main.reflection:
        raise ArtifactError("this .vmfb was not built by TensorKiln; run it with iree-run-module")
    return ModuleLabel.model_validate_json(main.reflection[REFLECTION_KEY])


@cache
def _device_for(driver: str) -> rt.HalDevice:
    """Without the caching allocator, each call maps its scratch memory afresh.

    It is for CPUs alone: Vulkan refuses the buffers that it asks for.
    """
    allocators = [_CACHING_ALLOCATOR] if driver.startswith("local-") else []
    return rt.get_driver(driver).create_default_device(allocators=allocators)


os.register_at_fork(after_in_child=_device_for.cache_clear)  # its threads are gone


class Module:
    def __init__(
        self, module: bytes, driver: str, outputs: Sequence[Tensor], weights: Path | None = None
    ) -> None:
        self._outputs = outputs
        self._lock = threading.Lock()  # a context serves one call at a time
        try:
            self.device = _device_for(driver)
            config = rt.Config(device=self.device)
            self._context = rt.SystemContext(config=config)
            instance = self._context.instance
            if weights:
                (index := rt.ParameterIndex()).load(str(weights), format="irpa")
                provider = index.create_provider(WEIGHTS_SCOPE)
                self._context.add_vm_module(rt.create_io_parameters_module(instance, provider))
            loaded = rt.VmModule.copy_buffer(instance, module)
            self._context.add_vm_module(loaded)
        except _FAILURES as error:
            raise IncompatibleError(
                f"this artifact needs a {driver} device, and none here can run it: {error}"
            ) from None
        self._main = loaded.lookup_function("main")

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        with self._running():
            return list(map(self._to_host, self._invoke(inputs), self._outputs))

    def keeping(self, inputs: Sequence[Array]) -> list[DeviceArray]:
        with self._running():
            return [
                DeviceArray(
                    view, t.dtype, view.shape, self.device, partial(self._to_host, tensor=t)
                )
                for view, t in zip(self._invoke(inputs), self._outputs, strict=True)
            ]

    def bound_to(self, inputs: Sequence[Array]) -> Callable[[], object]:
        """A call to time: it copies nothing in or out."""
        arguments, count = self._arguments(inputs), len(self._outputs)
        invoke = self._context.vm_context.invoke
        return lambda: invoke(self._main, arguments, rt.VmVariantList(count))

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except _FAILURES as error:
            raise ExecutionError(str(error)) from None

    def _invoke(self, inputs: Sequence[Array]) -> list[rt.HalBufferView]:
        results = rt.VmVariantList(len(self._outputs))
        self._context.vm_context.invoke(self._main, self._arguments(inputs), results)
        return [results.get_as_object(i, rt.HalBufferView) for i in range(len(self._outputs))]

    def _arguments(self, inputs: Sequence[Array]) -> rt.VmVariantList:
        """A module may write to its inputs, so it gets copies of the caller's arrays."""
        arguments = rt.VmVariantList(len(inputs))
        for each in inputs:
            arguments.push_ref(self._to_device(each) if isinstance(each, np.ndarray) else each)
        return arguments

    def _to_device(self, array: Array) -> rt.HalBufferView:
        element_type = getattr(rt.HalElementType, _ELEMENT_TYPES[array.dtype.name])
        place = {"memory_type": rt.MemoryType.DEVICE_LOCAL, "allowed_usage": rt.BufferUsage.DEFAULT}
        if not array.size:  # Vulkan cannot bind a buffer of no bytes
            spare = self.device.allocator.allocate_buffer(**place, allocation_size=1)
            return rt.HalBufferView(spare, array.shape, element_type)
        return self.device.allocator.allocate_buffer_copy(
            **place,
            device=self.device,
            # Python's buffer protocol has no code for bfloat16.
            buffer=array.view(np.uint16) if array.dtype.name == "bfloat16" else array,
            element_type=element_type,
        )

    def _to_host(self, view: rt.HalBufferView, tensor: Tensor) -> Array:
        if not view.byte_length:
            return np.empty(view.shape, tensor.dtype)
        # Not by `DeviceArray`, which knows neither bfloat16 nor unsigned types, and which hands
        # Vulkan a host pointer that is not aligned enough to import.
        mapping = self._mappable(view.get_buffer()).map()
        host = np.array(mapping.asarray([view.byte_length], np.dtype(np.uint8)))
        return host.view(tensor.dtype).reshape(view.shape)

    def _mappable(self, buffer: rt.HalBuffer) -> rt.HalBuffer:
        visible, mappable = int(rt.MemoryType.HOST_VISIBLE), int(rt.BufferUsage.MAPPING_SCOPED)
        if buffer.memory_type() & visible and buffer.allowed_usage() & mappable:
            return buffer
        staging = self.device.allocator.allocate_buffer(
            memory_type=int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(rt.BufferUsage.TRANSFER_TARGET) | mappable,
            allocation_size=buffer.byte_length(),
        )
        copied = self.device.create_semaphore(0)
        done = rt.HalFence.create_at(copied, 1)
        self.device.queue_copy(buffer, staging, rt.HalFence.create_at(copied, 0), done)
        done.wait()
        return staging
