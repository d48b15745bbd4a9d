"""Which values a piece of code takes from around it: what a closure or a frame must keep."""

from collections.abc import Iterable

from tensorkiln.relay import syntax as s
from tensorkiln.relay.operators import OPERATORS
from tensorkiln.relay.schedule import Block, Schedule, operands


class Liveness:
    def __init__(self, schedules: Iterable[Schedule]) -> None:
        self.blocks = {node: inner for each in schedules for node, inner in each.blocks.items()}
        self._needs: dict[tuple[Block, int], list[s.Expr]] = {}
        self.own_names: dict[s.Expr, s.Var] = {}
        """The variable through which a local function calls itself."""
        for node in self.blocks:
            for binding in node.bindings if isinstance(node, s.Let) else ():
                if binding.var and isinstance(value := _without_hints(binding.value), s.Function):
                    self.own_names.setdefault(value, binding.var)

    def captures(self, function: s.Function) -> list[s.Expr]:
        own = {*function.params, self.own_names.get(function)}
        return [node for node in self.needs(self.blocks[function][0], 0) if node not in own]

    def needs(self, block: Block, start: int) -> list[s.Expr]:
        """What the block's statements from `start` on use, and do not define."""
        if (block, start) not in self._needs:
            rest = block.statements[start:]
            used = [block.result, *(used for node in rest for used in self._used_by(node))]
            defined = {*rest, *(node.var for node in rest if isinstance(node, s.Binding))}
            self._needs[block, start] = [
                node
                for node in dict.fromkeys(used)
                if node not in defined
                and (isinstance(node, s.Var) or not isinstance(node, s.ATOMS))
            ]
        return self._needs[block, start]

    def _used_by(self, node: s.Expr) -> list[s.Expr]:
        if isinstance(node, s.Function):
            return self.captures(node)
        arms = node.arms if isinstance(node, s.Match) else ()
        bound = {var for pattern, _ in arms for var in s.pattern_variables(pattern)}
        inner = (used for block in self.blocks.get(node, ()) for used in self.needs(block, 0))
        return [*operands(node), *(used for used in inner if used not in bound)]


def _without_hints(node: s.Expr) -> s.Expr:
    while isinstance(node, s.Call) and isinstance(node.callee, s.Op):
        if node.callee.name not in OPERATORS or not OPERATORS[node.callee.name].is_identity:
            break
        node = node.args[0]
    return node
