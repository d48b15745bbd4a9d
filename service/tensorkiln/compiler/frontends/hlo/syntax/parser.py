"""The grammar of a module.

module      = ["HloModule" name attributes] {table | computation}
computation = ["ENTRY"] name [signature] body attributes
body        = "{" {["ROOT"] name "=" operation attributes} "}"
operation   = [shape] opcode "(" (literal | integer | [operand {"," operand}]) ")"
operand     = [shape] name | operation
attributes  = {"," name "=" (value | name | "{" name {"," name} "}" | body)}
"""

import re
import sys

from tensorkiln.compiler.frontends.hlo.syntax.lexer import INTEGER, NAME, STRING, Lexer, token
from tensorkiln.compiler.frontends.hlo.syntax.literal_parser import LiteralParser
from tensorkiln.compiler.frontends.hlo.syntax.shape_parser import SHAPE_START, ShapeParser
from tensorkiln.compiler.frontends.hlo.syntax.shapes import UNSTATED, Shape, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction, Module
from tensorkiln.compiler.source import Position, invalid

CALLEE_LISTS = frozenset({"branch_computations", "called_computations"})
_CALLEES = CALLEE_LISTS | {
    *("to_apply", "calls", "condition", "body", "select", "scatter"),
    *("true_computation", "false_computation"),
}

_HEADER = token(r"HloModule(?![\w.-])")
_MODULE_NAME = token(r"(?!ENTRY\s)(?:[^\s,\[/]++|/(?![/*])|\[[^\]\n]*+\])++")
_TABLE = token(r"(?:FileNames|FunctionNames|FileLocations|StackFrames)(?![\w.-]|\s*+[({])")
_ENTRY = token(r"ENTRY(?![\w.-])")
_ROOT = token(r"ROOT(?![\w.-]|\s*+=)")
# In 2017 a fusion's kind followed its opcode, as `fusion:kLoop`.
_OPCODE = token(r"[A-Za-z][\w-]*+(?::k\w++)?")
_OPERATION_START = re.compile(r"[A-Za-z][\w-]*+\s*+\(")
_BODY_START = token(r"\{(?:\s|//[^\n]*+)*+(?:ROOT\s++)?%?[\w.-]++\s*+=")
_KEY = token(r"[A-Za-z_][\w.-]*+")
_VALUE_PART = re.compile(rf"""[^\s,(){{}}\[\]"/]++|{STRING}""")
# Two values have a space in them: `literal=s32[2] {1, 2}` and `replica_groups=mesh['x'=1] {'x'}`.
_VALUE_GAP = re.compile(r"(?<=[\]})]) (?=[{(0-9-]|(?:true|false|inf|nan)\b(?![\w.-]|\s*+=))")

_Scope = dict[str, Instruction]


def parse(text: str, file: str) -> Module:
    return _Parser(Lexer(text, file)).module()


class _Parser:
    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        self._upgrades: dict[str, Position] = {}
        self._shapes = ShapeParser(lexer)
        self._literals = LiteralParser(lexer, self._shapes, self._upgrades)
        self._computations: dict[str, Computation] = {}
        self._references: list[tuple[list[Computation], str, Position]] = []

    def module(self) -> Module:
        lexer = self._lexer
        name, attributes = self._header()
        entry = last = None
        while last is None or not lexer.at_end():
            if lexer.take(_TABLE):
                while lexer.take(INTEGER):
                    self._value()
                continue
            at = lexer.position()
            if lexer.sees(_HEADER):
                raise invalid("a second module starts here", at, "send one module at a time")
            is_entry = lexer.take(_ENTRY)
            if is_entry and entry:
                raise invalid(f"computation '{entry.name}' is already the ENTRY", at)
            last = self._computation()
            entry = last if is_entry else entry
        for callees, callee, at in self._references:
            if callee not in self._computations:
                raise invalid(f"there is no computation '{callee}'", at)
            callees.append(self._computations[callee])
        computations = list(self._computations.values())
        return Module(name, attributes, computations, entry or last, self._upgrades)

    def _header(self) -> tuple[str, dict[str, str]]:
        at = self._lexer.position()
        if not self._lexer.take(_HEADER):
            return "module", {}
        name = self._lexer.take(_MODULE_NAME) or "module"
        if name.endswith(":"):
            self._upgrades["no colon follows a module's name"] = at
        return name.removesuffix(":"), self._plain_attributes()

    def _computation(self) -> Computation:
        lexer = self._lexer
        at = lexer.position()
        name = self._name("a computation")
        result = self._signature() if lexer.accept("(") else UNSTATED
        computation = self._body(name, at)
        root = computation.root
        if UNSTATED not in (result, root.shape) and not matches(result, root.shape):
            raise root.error(f"is {root.shape}, but '{name}' is declared to return {result}")
        self._plain_attributes()  # the thread that it runs on
        return computation

    def _signature(self) -> Shape:
        """The result's shape. XLA takes the parameters from the body alone."""
        for _ in self._lexer.items(")"):
            self._name("a parameter's name")
            self._lexer.expect(":")
            self._shapes.shape()
        self._lexer.expect("->")
        return self._shapes.shape()

    def _body(self, name: str, at: Position) -> Computation:
        lexer = self._lexer
        lexer.expect("{")
        scope: _Scope = {}
        root = None
        while not lexer.accept("}"):
            is_root = lexer.take(_ROOT)
            instruction = self._instruction(scope)
            if is_root and root:
                raise instruction.error(f"is a second ROOT, after '{root.name}'")
            root = instruction if is_root else root
        if not scope:
            raise invalid(f"computation '{name}' is empty", at)
        if earlier := self._computations.get(name):
            raise invalid(f"computation '{name}' is already defined on line {earlier.at.line}", at)
        instructions = list(scope.values())
        self._computations[name] = Computation(name, at, instructions, root or instructions[-1])
        return self._computations[name]

    def _instruction(self, scope: _Scope) -> Instruction:
        lexer = self._lexer
        name = self._name("an instruction or '}'")
        lexer.expect("=")
        shape = self._shapes.shape() if lexer.sees(SHAPE_START) else UNSTATED
        instruction = self._operation(name, shape, scope)
        while lexer.accept(","):
            key = self._key()
            if key in instruction.attributes or key in instruction.callees:
                raise instruction.error(f"has the attribute {key} twice")
            if key in _CALLEES:
                instruction.callees[key] = self._callees(key)
            else:
                instruction.attributes[key] = self._value()
        return instruction

    def _operation(self, name: str | None, shape: Shape, scope: _Scope) -> Instruction:
        lexer = self._lexer
        at = lexer.position()
        opcode = sys.intern(lexer.need(_OPCODE, "an opcode").partition(":")[0])
        made = Instruction(name or f"{opcode}.{at.line}.{at.column}", shape, opcode, at)
        lexer.expect("(")
        if shape is UNSTATED and opcode in ("constant", "parameter"):
            raise made.error("needs a shape")
        if opcode == "constant":
            made.literal = self._literals.literal(shape)
            lexer.expect(")")
        elif opcode == "parameter":
            made.number = int(lexer.need(INTEGER, "the parameter's number"))
            lexer.expect(")")
        else:
            made.operands = [self._operand(scope) for _ in lexer.items(")")]
        if earlier := scope.get(made.name):
            raise invalid(f"'{made.name}' is already defined on line {earlier.at.line}", at)
        scope[made.name] = made
        return made

    def _operand(self, scope: _Scope) -> Instruction:
        lexer = self._lexer
        shape = self._shapes.shape() if lexer.sees(SHAPE_START) else UNSTATED
        if lexer.sees(_OPERATION_START):
            with lexer.nested():
                return self._operation(None, shape, scope)
        start = lexer.offset
        name = self._name("an operand")
        operand = scope.get(name)
        if operand and (
            shape is UNSTATED or operand.shape is UNSTATED or matches(shape, operand.shape)
        ):
            return operand
        lexer.offset = start
        if operand is None:
            raise invalid(f"'{name}' is not defined before this use", lexer.position())
        raise invalid(f"'{name}' is {operand.shape}, but is used as {shape}", lexer.position())

    def _callees(self, key: str) -> list[Computation]:
        """A list that is filled at the end, since a callee may be defined after its use."""
        lexer = self._lexer
        callees: list[Computation] = []
        is_list = key in CALLEE_LISTS and lexer.accept("{")
        for _ in lexer.items("}") if is_list else [None]:
            at = lexer.position()
            if lexer.sees(_BODY_START):
                with lexer.nested():
                    name = self._body(f"{key}.{at.line}.{at.column}", at).name
            else:
                name = self._name("a computation's name")
            self._references.append((callees, name, at))
        return callees

    def _plain_attributes(self) -> dict[str, str]:
        attributes = {}
        while self._lexer.accept(","):
            key = self._key()
            attributes[key] = self._value()
        return attributes

    def _key(self) -> str:
        key = self._lexer.need(_KEY, "an attribute's name")
        self._lexer.expect("=")
        return sys.intern(key)

    def _value(self) -> str:
        """Words, strings and bracketed groups that touch. XLA's parser gives them meaning."""
        lexer, text = self._lexer, self._lexer.text
        start = end = lexer.offset
        while True:
            if text.startswith(("{", "(", "["), end):
                end = lexer.end_of_brackets(end)
            elif part := _VALUE_PART.match(text, end) or _VALUE_GAP.match(text, end):
                end = part.end()
            else:
                break
        if end == start:
            raise lexer.expected("a value")
        lexer.skip_to(end)
        return text[start:end]

    def _name(self, what: str) -> str:
        return self._lexer.need(NAME, what).removeprefix("%")
