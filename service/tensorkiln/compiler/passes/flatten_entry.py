"""Replace the entry, the only function left, by a `main` of tensors alone."""

from collections.abc import Iterator

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from tensorkiln.compiler.calls import splice
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.types import is_token


def flatten_entry(program: Program) -> None:
    module, entry = program.module, program.function
    entry.operation.detach_from_parent()
    inputs = [leaf for type_ in entry.type.inputs for leaf in _leaf_types(type_)]
    results = [leaf for type_ in entry.type.results for leaf in _leaf_types(type_)]
    with entry.location:
        main = func.FuncOp("main", (inputs, results), ip=ir.InsertionPoint(module.body))
        with ir.InsertionPoint(main.add_entry_block()):
            arguments = iter(main.arguments)
            nested = [_nest(type_, arguments) for type_ in entry.type.inputs]
            end = func.ReturnOp([])
        with ir.InsertionPoint(end):
            func.ReturnOp(
                [leaf for result in splice(entry, nested, end) for leaf in _leaves(result)]
            )
        end.operation.erase()
    program.entry = "main"


def _items(type_: ir.TupleType) -> list[ir.Type]:
    return [type_.get_type(i) for i in range(type_.num_types)]


def _leaf_types(type_: ir.Type) -> Iterator[ir.Type]:
    if isinstance(type_, ir.TupleType):
        for item in _items(type_):
            yield from _leaf_types(item)
    elif not is_token(type_):
        yield type_


def _nest(type_: ir.Type, leaves: Iterator[ir.Value]) -> ir.Value:
    if isinstance(type_, ir.TupleType):
        return stablehlo.tuple([_nest(item, leaves) for item in _items(type_)])
    return stablehlo.after_all([]) if is_token(type_) else next(leaves)


def _leaves(value: ir.Value) -> Iterator[ir.Value]:
    if isinstance(value.type, ir.TupleType):
        for index in range(value.type.num_types):
            yield from _leaves(stablehlo.get_tuple_element(value, index))
    elif not is_token(value.type):
        yield value
