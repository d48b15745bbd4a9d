"""A `.vmfb` on IREE's runtime."""

import threading
from collections.abc import Callable, Sequence

import iree.runtime as rt
import numpy as np

from tensorkiln.errors import ArtifactError, ExecutionError, IncompatibleError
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


class Module:
    def __init__(self, module: bytes, driver: str, outputs: Sequence[Tensor]) -> None:
        self._outputs = outputs
        self._lock = threading.Lock()  # a context serves one call at a time
        try:
            config = rt.Config(device=rt.get_device(driver))
            self._context = rt.SystemContext(config=config)
            loaded = rt.VmModule.copy_buffer(self._context.instance, module)
            self._context.add_vm_module(loaded)
        except _FAILURES as error:
            raise IncompatibleError(
                f"this artifact needs a {driver} device, and none here can run it: {error}"
            ) from None
        self._device, self._main = config.device, loaded.lookup_function("main")

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        arguments, results = rt.VmVariantList(len(inputs)), rt.VmVariantList(len(self._outputs))
        try:
            with self._lock:
                for array in inputs:
                    arguments.push_ref(self._to_device(array))
                self._context.vm_context.invoke(self._main, arguments, results)
                return [
                    self._to_host(results.get_as_object(index, rt.HalBufferView), tensor)
                    for index, tensor in enumerate(self._outputs)
                ]
        except _FAILURES as error:
            raise ExecutionError(str(error)) from None

    def bound_to(self, inputs: Sequence[Array]) -> Callable[[], object]:
        """A call to time: it copies nothing in or out."""
        arguments, count = rt.VmVariantList(len(inputs)), len(self._outputs)
        for array in inputs:
            arguments.push_ref(self._to_device(array))
        invoke = self._context.vm_context.invoke
        return lambda: invoke(self._main, arguments, rt.VmVariantList(count))

    def _to_device(self, array: Array) -> rt.HalBufferView:
        return self._device.allocator.allocate_buffer_copy(
            memory_type=rt.MemoryType.DEVICE_LOCAL,
            allowed_usage=rt.BufferUsage.DEFAULT,
            device=self._device,
            # Python's buffer protocol has no code for bfloat16.
            buffer=array.view(np.uint16) if array.dtype.name == "bfloat16" else array,
            element_type=getattr(rt.HalElementType, _ELEMENT_TYPES[array.dtype.name]),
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
        staging = self._device.allocator.allocate_buffer(
            memory_type=int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(rt.BufferUsage.TRANSFER_TARGET) | mappable,
            allocation_size=buffer.byte_length(),
        )
        copied = self._device.create_semaphore(0)
        done = rt.HalFence.create_at(copied, 1)
        self._device.queue_copy(buffer, staging, rt.HalFence.create_at(copied, 0), done)
        done.wait()
        return staging
