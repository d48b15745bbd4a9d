"""A module as text, in format 0.0.5. Nothing is lost, not even a float's last digit."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

from tensorkiln.relay import syntax as s
from tensorkiln.relay.literals import literal_text
from tensorkiln.relay.metadata import MetadataWriter
from tensorkiln.relay.scanner import NAME
from tensorkiln.relay.schedule import Block, Schedule
from tensorkiln.relay.types import bracketed


def module_text(types: Mapping[str, s.TypeDefinition], functions: Mapping[str, s.Function]) -> str:
    schedules = {name: Schedule(functions[name]) for name in sorted(functions)}
    nodes = [*functions.values(), *(node for each in schedules.values() for node in each.uses)]
    metadata = MetadataWriter(list(_unresolved(nodes)))
    parts = [_type_text(types[name]) for name in sorted(types)]
    for name, schedule in schedules.items():
        parts.append(f"def @{name}{_Printer(schedule, metadata).function(functions[name], '')}\n")
    return '#[version = "0.0.5"]\n' + "\n".join(parts) + metadata.section()


def _unresolved(values: Iterable[object]) -> Iterator[s.MetaRef]:
    for value in values:
        if isinstance(value, s.MetaRef):
            yield value
        elif isinstance(value, tuple | list):
            yield from _unresolved(value)
        elif isinstance(value, s.Call | s.Var):
            yield from _unresolved(value.attrs.values())
        elif isinstance(value, s.Function):
            yield from _unresolved([*value.params, *value.attrs.values()])
        elif isinstance(value, s.Binding):
            yield from _unresolved([value.var])


def _type_text(definition: s.TypeDefinition) -> str:
    head = f"type {definition.name}{bracketed(definition.type_params)}"
    lines = [
        f"  {name}({', '.join(map(str, fields))}),\n" if fields else f"  {name},\n"
        for name, fields in definition.constructors.items()
    ]
    return f"{head} {{\n{''.join(lines)}}}\n" if lines else f"extern {head}\n"


class _Printer:
    """Prints one global function."""

    def __init__(self, schedule: Schedule, metadata: MetadataWriter) -> None:
        self._schedule, self._metadata = schedule, metadata
        self._names: dict[s.Expr, str] = {}
        self._taken: dict[str, int] = {}
        self._labels = itertools.count()

    def function(self, node: s.Function, indent: str) -> str:
        params = ", ".join([*map(self._binder, node.params), *self._attributes(node.attrs)])
        result = f" -> {node.result_type}" if node.result_type else ""
        body = self._block(self._schedule.blocks[node][0], indent)
        return f"{bracketed(node.type_params)}({params}){result} {body}"

    def _block(self, block: Block, indent: str) -> str:
        lines = "".join(f"{indent}  {line}\n" for line in self._lines(block, indent + "  "))
        return f"{{\n{lines}{indent}}}"

    def _lines(self, block: Block, indent: str) -> list[str]:
        lines = []
        for node, following in itertools.pairwise([*block.statements, None]):
            assert node
            is_private = self._schedule.uses[node] == 1
            if isinstance(node, s.Binding):
                target = f"let {self._binder(node.var)} = " if node.var else ""
                value = node.value
                is_named = isinstance(value, s.ATOMS) or value in self._names
                lines.append(
                    f"{target}{self._use(value) if is_named else self._node(value, indent)};"
                )
            elif is_private and following is None and node is block.result:
                if isinstance(node, s.Let):
                    return lines + self._lines(self._schedule.blocks[node][0], indent)
                return [*lines, self._node(node, indent)]
            elif not (is_private and isinstance(following, s.Binding) and following.value is node):
                text = self._node(node, indent)
                self._names[node] = f"%{next(self._labels)}"
                lines.append(f"{self._names[node]} = {text};")
        return [*lines, self._use(block.result)]

    def _node(self, node: s.Expr, indent: str) -> str:
        use, blocks = self._use, self._schedule.blocks.get(node, [])
        match node:
            case s.Call():
                arguments = [*map(use, node.args), *self._attributes(node.attrs)]
                return f"{use(node.callee)}({', '.join(arguments)})"
            case s.Tuple():
                return f"({', '.join(map(use, node.fields))}{',' if len(node.fields) == 1 else ''})"
            case s.TupleGetItem():
                value = use(node.value)
                # `%t.0` may be another variable's name.
                is_plain = (
                    isinstance(node.value, s.Var) and f"{value}.{node.index}" not in self._taken
                )
                is_plain |= not isinstance(node.value, s.ATOMS)
                return f"{value if is_plain else f'({value})'}.{node.index}"
            case s.Function():
                return f"fn {self.function(node, indent)}"
            case s.If():
                then, otherwise = (self._block(block, indent) for block in blocks)
                return f"if ({use(node.condition)}) {then} else {otherwise}"
            case s.Match():
                arms = "".join(
                    f"{indent}  {self._pattern(pattern)} => {self._block(block, indent + '  ')},\n"
                    for (pattern, _), block in zip(node.arms, blocks, strict=True)
                )
                return (
                    f"match{'' if node.complete else '?'} ({use(node.value)}) {{\n{arms}{indent}}}"
                )
            case s.RefCreate():
                return f"ref({use(node.value)})"
            case s.RefRead():
                return f"ref_read({use(node.ref)})"
            case s.RefWrite():
                return f"ref_write({use(node.ref)}, {use(node.value)})"
        return self._block(blocks[0], indent)

    def _use(self, node: s.Expr) -> str:
        match node:
            case s.Constant():
                return literal_text(node) or self._metadata.refer(node)
            case s.Op():
                return node.name
            case s.GlobalVar() | s.MetaRef():
                return str(node)
            case s.Var() if node not in self._names:
                self._names[node] = self._fresh(node.name)
        return self._names[node]

    def _fresh(self, name: str) -> str:
        """A name that reads back, and that no other variable of this function has."""
        if not NAME.fullmatch(name) or re.match(r"\d+\b", name):
            name = "v" + re.sub(r"\W", "_", name)
        wanted = unique = f"%{name}"
        while unique in self._taken:
            self._taken[wanted] += 1
            unique = f"{wanted}_{self._taken[wanted]}"
        self._taken[unique] = 0
        return unique

    def _binder(self, var: s.Var) -> str:
        attrs = f" {{{', '.join(self._attributes(var.attrs))}}}" if var.attrs else ""
        return self._use(var) + attrs + (f": {var.annotation}" if var.annotation else "")

    def _pattern(self, pattern: s.Pattern) -> str:
        if not isinstance(pattern, s.Destructure):
            return self._binder(pattern) if pattern else "_"
        fields = f"({', '.join(map(self._pattern, pattern.fields))})"
        return f"{pattern.constructor or ''}{fields if pattern.fields else ''}" or fields

    def _attributes(self, attrs: s.Attributes) -> list[str]:
        return [f"{name}={self._setting(value)}" for name, value in attrs.items()]

    def _setting(self, value: object) -> str:
        match value:
            case float():
                return f"{str(value).removesuffix('.0')}f"
            case str():
                return f'"{value}"'
            case tuple() | list():
                return f"[{', '.join(map(self._setting, value))}]"
            case s.Constant() | s.Record():
                return self._metadata.refer(value)
            case s.Verbatim():
                return value.text
        return str(value)
