"""StableHLO in any of its three encodings, to a program."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.frontends.stablehlo.locations import blank_locations
from tensorkiln.compiler.mlir import context, diagnosed, functions, position, run_pipeline
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.source import Source, invalid
from tensorkiln.compiler.types import node_of
from tensorkiln.schema.formats import MLIR_BYTECODE_MAGIC
from tensorkiln.schema.signature import Signature, Tuple


def read(request: Request) -> Program:
    module = _parse(request.sources[0])
    entry = _entry(module, request.options.entry)
    function = functions(module)[entry]
    at = position(function.location)
    if function.is_external:
        raise invalid(f"function @{entry} has no body", at)
    results = [node_of(type_, at) for type_ in function.type.results]
    signature = Signature(
        inputs=[node_of(type_, at) for type_ in function.type.inputs],
        output=results[0] if len(results) == 1 else Tuple(items=results),
    )
    return Program(module, entry, signature)


def _parse(source: Source) -> ir.Module:
    with source.path.open("rb") as file:
        is_bytecode = file.read(4) == MLIR_BYTECODE_MAGIC
    with diagnosed():
        if not is_bytecode:
            return ir.Module.parse(blank_locations(source.read_text()))
        content = source.path.read_bytes()
        module = ir.Module.parse(content)
    if any(op.operation.name.startswith("vhlo.") for op in module.body):
        try:
            module = stablehlo.deserialize_portable_artifact(context(), content)
        except ValueError as error:
            raise invalid(f"cannot read this portable artifact: {error}") from None
    # Bytecode has no lines to point to, and the exporter's are in files that we never saw.
    run_pipeline(module, "strip-debuginfo")
    return module


def _entry(module: ir.Module, asked: str | None) -> str:
    defined = functions(module)
    name = (asked or "main").removeprefix("@")
    if name in defined:
        return name
    public = [
        name
        for name, function in defined.items()
        if function.sym_visibility is None or function.sym_visibility.value == "public"
    ]
    if asked is None and len(public) == 1:
        return public[0]
    known = ", ".join(f"@{name}" for name in list(defined)[:20]) or "none"
    raise invalid(
        f"there is no function @{name} (the module has {known})",
        help="the `entry` option picks the function to compile",
    )
