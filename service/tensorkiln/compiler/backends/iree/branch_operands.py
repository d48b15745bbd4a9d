"""Have a branch in the host's code pass numbers of one width.

IREE orders a branch's moves as if registers of 32 and 64 bits could not overlap. So a size may
overwrite a loop's counter before that has been passed on, and the loop takes other turns.
"""

from collections import defaultdict

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import operations_named

# The operations that take a narrow type to i64, and those that take it back.
_WIDENING = {"i32": ["vm.ext.i32.i64.u"], "f32": ["vm.bitcast.f32.i32", "vm.ext.i32.i64.u"]}
_NARROWING = {"i32": ["vm.trunc.i64.i32"], "f32": ["vm.trunc.i64.i32", "vm.bitcast.i32.f32"]}


def widen_branch_operands(module: ir.OpView) -> None:
    """For a module in IREE's `vm` dialect."""
    entries: dict[ir.Block, list[tuple[ir.Operation, int]]] = defaultdict(list)
    for branch in operations_named(module, "vm.br", "vm.cond_br", "vm.br_table"):
        first = len(branch.operands)
        for block in reversed(list(branch.successors)):
            first -= len(block.arguments)
            entries[block].append((branch, first))
    for block, branches in entries.items():
        if any(str(each.type) in ("i64", "f64") for each in block.arguments):
            for argument in block.arguments:
                if str(argument.type) in _WIDENING:
                    _widen(argument, branches)


def _widen(argument: ir.BlockArgument, branches: list[tuple[ir.Operation, int]]) -> None:
    narrow = str(argument.type)
    for branch, first in branches:
        place = first + argument.arg_number
        with ir.InsertionPoint(branch), branch.location:
            branch.operands[place] = _converted(branch.operands[place], _WIDENING[narrow])
    uses = [(use.owner, use.operand_number) for use in argument.uses]
    argument.set_type(ir.Type.parse("i64", argument.context))
    with ir.InsertionPoint.at_block_begin(argument.owner), branches[0][0].location:
        value = _converted(argument, _NARROWING[narrow])
    for user, place in uses:
        user.operands[place] = value


def _converted(value: ir.Value, names: list[str]) -> ir.Value:
    for name in names:
        type_ = ir.Type.parse(name.split(".")[3], value.context)
        value = ir.Operation.create(name, [type_], [value]).result
    return value
