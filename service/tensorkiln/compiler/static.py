"""`emit=static`: a zip of the kernels as an object file, the module's bytes, and a C header."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.interface import Backend
from tensorkiln.compiler.backends.iree.backend import IreeBackend
from tensorkiln.compiler.program import Program
from tensorkiln.schema.manifest import Requirements
from tensorkiln.schema.options import STATIC_ENDINGS, STATIC_MARK
from tensorkiln.schema.signature import Signature, Tensor, Tuple

_OCTAL = [b"\\%o" % byte for byte in range(256)]
_BYTES_A_LINE = 32
_ONE_KERNEL = """func.func @{name}_spare(%x: tensor<8xi32>) -> tensor<8xi32> {{
  %y = stablehlo.multiply %x, %x : tensor<8xi32>
  return %y : tensor<8xi32>
}}"""
_HEADER = """{mark}
#ifndef {macro}_KILN_H_
#define {macro}_KILN_H_

#include <stddef.h>
#include <stdint.h>

#define {macro}_ENTRY "{entry}"
#define {macro}_SIGNATURE "{signature}"
#define {macro}_IREE_VERSION "{requires.runtime_version}"
#define {macro}_CPU_ARCHITECTURE "{requires.cpu_architecture}"
#define {macro}_CPU_FEATURES "{features}"

/* The entry's tensors, in order. A size of -1 is known only at run time. */
{tensors}

#ifdef __cplusplus
extern "C" {{
#endif

/* For iree_vm_bytecode_module_create. */
extern const unsigned char {symbol}_module[];
extern const size_t {symbol}_module_size;

/* For iree_hal_static_library_loader_create. */
struct iree_hal_executable_library_header_t;
struct iree_hal_executable_environment_v0_t;
const struct iree_hal_executable_library_header_t** {query}(
    uint32_t max_version, const struct iree_hal_executable_environment_v0_t* environment);
#define {macro}_LIBRARY_QUERY {query}

#ifdef __cplusplus
}}
#endif
#endif
"""


def emit_static(program: Program, backend: Backend, symbol: str, out: Path) -> None:
    assert isinstance(backend, IreeBackend)
    # IREE names its one global symbol after the module or the function, and two models must link.
    name = f"kiln_{symbol}"
    program.module.operation.attributes["sym_name"] = ir.StringAttr.get(name)
    program.function.attributes["sym_name"] = ir.StringAttr.get(name)
    program.entry = name
    with tempfile.TemporaryDirectory() as folder:
        kernels, module = Path(folder, "kernels.o"), Path(folder, "module.vmfb")
        backend.emit_object(program, kernels, module)
        if not kernels.exists():  # IREE writes no object for a program that only moves data
            spare = ir.Module.parse(_ONE_KERNEL.format(name=name))
            program.module.body.append(spare.body.operations[0])
            backend.emit_object(program, kernels, module)
        [query] = re.findall(r"^(\w+_library_query)\(", kernels.with_suffix(".h").read_text(), re.M)
        header = _header(symbol, f"{name}.{name}", query, program.signature, backend.requirements)
        content = module.read_bytes()
        parts = [[kernels.read_bytes()], [header.encode()], _as_c(symbol, content), [content]]
        with zipfile.ZipFile(out, "w") as archive:
            for ending, chunks in zip(STATIC_ENDINGS, parts, strict=True):
                entry = zipfile.ZipInfo(symbol + ending)
                entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
                entry.file_size = 5 * len(content)  # an estimate, which decides on ZIP64
                with archive.open(entry, "w") as member:
                    member.writelines(chunks)


def _header(symbol: str, entry: str, query: str, nested: Signature, requires: Requirements) -> str:
    inputs, outputs = (
        [Tensor(dtype=tensor.dtype, shape=tensor.shape) for tensor in tensors]
        for tensors in (nested.flat_inputs, nested.flat_outputs)
    )
    result = outputs[0] if len(outputs) == 1 else Tuple(items=[*outputs])
    macro = symbol.upper()
    lines = [*_macros(f"{macro}_INPUT", inputs), *_macros(f"{macro}_OUTPUT", outputs)]
    return _HEADER.format(
        mark=STATIC_MARK,
        macro=macro,
        symbol=symbol,
        entry=entry,
        query=query,
        signature=Signature(inputs=[*inputs], output=result),
        requires=requires,
        features=",".join(requires.cpu_features),
        tensors="\n".join(lines),
    )


def _macros(prefix: str, tensors: list[Tensor]) -> Iterator[str]:
    yield f"#define {prefix}_COUNT {len(tensors)}"
    for index, tensor in enumerate(tensors):
        # C has no empty initializer, so a scalar's shape holds a size that its rank leaves unread.
        sizes = ", ".join(str(-1 if size is None else size) for size in tensor.shape) or "1"
        yield f'#define {prefix}_{index}_DTYPE "{tensor.dtype}"'
        yield f"#define {prefix}_{index}_RANK {len(tensor.shape)}"
        yield f"#define {prefix}_{index}_SHAPE {{{sizes}}}"


def _as_c(symbol: str, content: bytes) -> Iterator[bytes]:
    """As a string, which C compilers read many times faster than a list of numbers."""
    yield (
        f"{STATIC_MARK}\n#include <stddef.h>\n"
        '#pragma GCC diagnostic ignored "-Woverlength-strings"\n'
        f"const size_t {symbol}_module_size = {len(content)};\n"
        f"_Alignas(64) const unsigned char {symbol}_module[] =\n"
    ).encode()
    for start in range(0, len(content), _BYTES_A_LINE):
        yield b'"%b"\n' % b"".join([_OCTAL[b] for b in content[start : start + _BYTES_A_LINE]])
    yield b";\n"
