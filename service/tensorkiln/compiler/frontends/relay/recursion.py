"""Deciding which calls are inlined, and which become a loop."""

from dataclasses import dataclass

from tensorkiln.compiler.frontends.relay.loops import Code, Machine, suspended
from tensorkiln.compiler.frontends.relay.values import Node, Unsupported, Value, tuple_of
from tensorkiln.relay.errors import Span

MAX_CALL_DEPTH = 4000
_MAX_REPEATS = 16
"""How far a recursion is unrolled, on constants, before it is tried as a loop."""


@dataclass
class _Activation:
    level: int
    repeats: int = 0
    must_unroll: bool = False


class _Reentered(Exception):
    """Abandons what was traced of an activation, which turned out to need a loop."""

    def __init__(self, activation: _Activation) -> None:
        self.activation = activation


class _Widened(Exception):
    """Abandons a machine's attempt, because a machine inside it calls back into it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine


class Calls:
    """A call is recursive when one in progress has the same function and arguments' form."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._active: dict[int, _Activation] = {}
        self._machines: list[Machine] = []
        self._depth = 0

    def call(self, closure: Node, arguments: list[Value], span: Span | None) -> Value:
        whole = tuple_of([closure, *arguments])
        call, control = Node("enter", whole.form, whole.children), self._code.control
        for machine in self._machines:
            if call.label in machine.entries:
                if machine is self._machines[-1]:
                    return suspended(call)
                machine.entries |= self._machines[-1].entries
                raise _Widened(machine)
        if activation := self._active.get(call.label):
            activation.repeats += 1
            is_open = control.level > activation.level or activation.repeats > _MAX_REPEATS
            if is_open and not activation.must_unroll:
                raise _Reentered(activation)
            return self._inline(call, span)
        cells = list(control.cells)
        activation = self._active[call.label] = _Activation(control.level)
        try:
            try:
                return self._inline(call, span)
            except _Reentered as signal:
                if signal.activation is not activation:
                    raise
            try:
                return self._loop(call, cells, closure.label.span)
            except Unsupported as refusal:
                # Constants may still end it, as when a counted loop builds a list.
                activation.must_unroll, control.cells = True, cells
                try:
                    return self._inline(call, span)
                except Unsupported:
                    raise refusal from None
        finally:
            del self._active[call.label]

    def _inline(self, call: Node, span: Span | None) -> Value:
        if self._depth >= MAX_CALL_DEPTH:
            raise Unsupported(
                f"unbounded unrolling: calls nest over {MAX_CALL_DEPTH} deep at compile time",
                span,
                help="a recursion becomes a loop only if its arguments keep their shape",
            )
        self._depth += 1
        try:
            return self._code.enter(call)
        finally:
            self._depth -= 1

    def _loop(self, call: Node, cells: list[Value], span: Span | None) -> Value:
        self._code.control.cells = list(cells)
        self._machines.append(machine := Machine(self._code, call, span))
        try:
            while True:
                try:
                    return machine.run()
                except _Widened as signal:
                    if signal.machine is not machine:
                        raise
        finally:
            self._machines.pop()
