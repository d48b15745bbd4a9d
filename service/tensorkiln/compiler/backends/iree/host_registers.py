"""Keep the host's code clear of two faults in how IREE's virtual machine is given its registers.

A branch's moves are ordered as if registers of 32 and 64 bits could not overlap, so a size may
overwrite a loop's counter before that is passed on. And a block's argument may get the register of
a value that the block's first operation still reads.
"""

from collections import defaultdict

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import operations_named

_Entry = tuple[ir.Operation, int]
"""A branch to a block, and the place among its operands of the first that it passes there."""

# The operations that take a narrow type to i64, and those that take it back.
_WIDENING = {"i32": ["vm.ext.i32.i64.u"], "f32": ["vm.bitcast.f32.i32", "vm.ext.i32.i64.u"]}
_NARROWING = {"i32": ["vm.trunc.i64.i32"], "f32": ["vm.trunc.i64.i32", "vm.bitcast.i32.f32"]}


def protect_registers(module: ir.OpView) -> None:
    """For a module in IREE's `vm` dialect."""
    entries: dict[ir.Block, list[_Entry]] = defaultdict(list)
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
    for block, branches in entries.items():
        _delay_first_operation(block, branches)


def _delay_first_operation(block: ir.Block, branches: list[_Entry]) -> None:
    places = range(len(block.arguments))
    passed = {branch.operands[first + place] for branch, first in branches for place in places}
    if not passed.isdisjoint((op := block.operations[0]).operands):
        with ir.InsertionPoint(op), op.location:
            ir.Operation.create("vm.const.i32.zero", [ir.Type.parse("i32", op.context)])


def _widen(argument: ir.BlockArgument, branches: list[_Entry]) -> None:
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
