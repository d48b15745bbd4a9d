"""What Apache TVM's targets hold beyond our own, and its one-line form of them."""

import shlex
from typing import Annotated, Any

from pydantic import Field, StringConstraints

_Word = Annotated[str, StringConstraints(max_length=128, pattern=r"^[ -~]*$")]
_Words = Annotated[list[_Word], Field(max_length=64)]
_Count = Annotated[int, Field(ge=-1, lt=2**63)]
_LISTS = ("mattr", "keys", "libs", "cl-opt")


def _keys(counts: str = "", switches: str = "", words: str = "") -> dict[str, Any]:
    groups = [(counts, _Count), (switches, bool), (words, _Word)]
    return {
        key: _Words if key in _LISTS else type_ for keys, type_ in groups for key in keys.split()
    }


_ANY = _keys("target_device_type", words="keys tag device model libs")
_GPU = _ANY | _keys("""
    max_num_threads max_threads_per_block max_shared_memory_per_block thread_warp_size
""")
# By kind, the type of each key that is accepted and has no effect.
UNUSED_KEYS = {
    "llvm": _ANY
    | _keys(
        "num-cores opt-level vector-width",
        """
        fast-math fast-math-nnan fast-math-ninf fast-math-nsz fast-math-arcp fast-math-contract
        fast-math-reassoc system-lib link-params unpacked-api
        """,
        "mfloat-abi cl-opt jit runtime interface-api",
    ),
    "cuda": _GPU | _keys("registers_per_block l2_cache_size_bytes", words="mcpu"),
    "rocm": _GPU | _keys(words="mtriple"),
    "metal": _GPU | _keys("max_function_args"),
    "vulkan": _GPU
    | _keys(
        """
        max_block_size_x max_block_size_y max_block_size_z max_push_constants_size
        max_uniform_buffer_range max_storage_buffer_range max_per_stage_descriptor_storage_buffer
        supported_subgroup_operations driver_version vulkan_api_version max_spirv_version
        """,
        """
        supports_float16 supports_float32 supports_float64 supports_int8 supports_int16
        supports_int32 supports_int64 supports_8bit_buffer supports_16bit_buffer
        supports_storage_buffer_storage_class supports_push_descriptor
        supports_dedicated_allocation supports_integer_dot_product supports_cooperative_matrix
        """,
        "device_type device_name driver_name",
    ),
}
UNSERVED_KINDS = {
    "c": "neither back end writes C source; use kind llvm",
    "hexagon": "neither back end generates code for Hexagon DSPs",
    "nvptx": "PTX is built with kind cuda",
    "opencl": "neither back end generates OpenCL; most such GPUs also run kind vulkan",
    "trn": "Trainium needs AWS's Neuron compiler",
    "webgpu": "IREE's released runtime has no WebGPU driver",
}


def read_target_string(text: str) -> dict[str, Any]:
    """The config that `llvm -mcpu=skylake -mattr=+avx2,+fma` stands for, not yet validated."""
    if len(text) > 8192:
        raise ValueError("a target string has at most 8192 characters")
    kind, *words = shlex.split(text) or [""]
    config: dict[str, Any] = {"kind": kind}
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            raise ValueError(f"expected an option such as -mcpu=NAME, not {word[:64]!r}")
        key, has_value, value = word.lstrip("-").partition("=")
        if not has_value:
            value = words.pop(0) if words and not words[0].startswith("-") else "true"
        if key in config:
            raise ValueError(f"{key[:64]} is given twice")
        config[key] = value.split(",") if key in _LISTS else value
    return config
