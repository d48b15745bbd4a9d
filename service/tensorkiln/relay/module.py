"""A module: global functions, and data-type definitions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from tensorkiln.errors import ArgumentError
from tensorkiln.relay.errors import DuplicateDefinitionError, Span, UnknownGlobalError
from tensorkiln.relay.printer import module_text
from tensorkiln.relay.syntax import Function, GlobalVar, TypeDefinition

_NAMES_SHOWN = 50


class Module(Mapping[GlobalVar, Function]):
    """Maps global variables to functions. A variable's name serves as a key too.

    A call inside a function reaches whichever function now has the callee's name.
    """

    def __init__(self, functions: Mapping[Any, Function] | None = None) -> None:
        self._variables: dict[str, GlobalVar] = {}
        self._functions: dict[str, Function] = {}
        self._types: dict[str, TypeDefinition] = {}
        self._owners: dict[str, TypeDefinition] = {}
        for var, function in (functions or {}).items():
            self.add(var, function)
        for definition in functions.types.values() if isinstance(functions, Module) else ():
            self.add_type(definition)

    @property
    def types(self) -> Mapping[str, TypeDefinition]:
        return MappingProxyType(self._types)

    @property
    def constructors(self) -> Mapping[str, TypeDefinition]:
        """The definition that each constructor belongs to."""
        return MappingProxyType(self._owners)

    def add(self, var: GlobalVar | str, function: Function, update: bool = False) -> GlobalVar:
        """Define a function. Replacing one takes `update`, and the module's own variable."""
        if not isinstance(function, Function):
            raise ArgumentError(f"a module holds functions, not {type(function).__name__}")
        name = _name(var)
        if name in self._variables:
            if not update:
                raise _duplicate(f"@{name}", self._functions[name].span, function.span)
            if isinstance(var, GlobalVar) and var is not self._variables[name]:
                raise DuplicateDefinitionError(
                    f"the name @{name} belongs to another GlobalVar",
                    help="get_global_var gives the module's own",
                )
        self._functions[name] = function
        return self._variables.setdefault(name, GlobalVar(name) if isinstance(var, str) else var)

    def add_type(self, definition: TypeDefinition, update: bool = False) -> None:
        previous = self._types.get(definition.name)
        if previous and not update:
            raise _duplicate(f"type {definition.name}", previous.span, definition.span)
        for name in definition.constructors:
            if (owner := self._owners.get(name, previous)) and owner is not previous:
                raise _duplicate(f"constructor {name}", owner.span, definition.span)
        for name in previous.constructors if previous else ():
            del self._owners[name]
        self._types[definition.name] = definition
        self._owners |= dict.fromkeys(definition.constructors, definition)

    def update(self, other: Mapping[Any, Function]) -> None:
        """Copy in another module, or a mapping. What has the same name is replaced."""
        other = other if isinstance(other, Module) else Module(other)
        for definition in list(other.types.values()):
            self.add_type(definition, update=True)
        for var, function in list(other.items()):
            self.add(self._variables.get(var.name, var), function, update=True)

    def get_global_var(self, name: str) -> GlobalVar:
        if var := self._variables.get(_name(name)):
            return var
        known = [str(var) for var in self.get_global_vars()]
        more = f" and {len(known) - _NAMES_SHOWN} more" if len(known) > _NAMES_SHOWN else ""
        listed = ", ".join(known[:_NAMES_SHOWN]) or "none"
        raise UnknownGlobalError(
            f"there is no function @{_name(name)} (the module has {listed}{more})"
        )

    def get_global_vars(self) -> list[GlobalVar]:
        return [self._variables[name] for name in sorted(self._variables)]

    def astext(self) -> str:
        """Format 0.0.5, with the metadata. `parse` gives an equal module back."""
        return module_text(self._types, self._functions)

    def __getitem__(self, var: GlobalVar | str) -> Function:
        own = self.get_global_var(_name(var))
        if isinstance(var, GlobalVar) and var is not own:
            raise UnknownGlobalError(
                f"this module's {own} is another GlobalVar", help="look it up by its name"
            )
        return self._functions[own.name]

    def __setitem__(self, var: GlobalVar | str, function: Function) -> None:
        self.add(var, function)

    def __delitem__(self, var: GlobalVar | str) -> None:
        self[var]
        del self._variables[_name(var)], self._functions[_name(var)]

    def __contains__(self, var: object) -> bool:
        if isinstance(var, GlobalVar):
            return self._variables.get(var.name) is var
        return isinstance(var, str) and _name(var) in self._variables

    def __iter__(self) -> Iterator[GlobalVar]:
        return iter(self._variables.values())

    def __len__(self) -> int:
        return len(self._variables)

    def __eq__(self, other: object) -> bool:
        """Equal modules have the same definitions, wherever they were read from."""
        return isinstance(other, Module) and self.astext() == other.astext()

    def __str__(self) -> str:
        return self.astext()

    def __repr__(self) -> str:
        return f"<Module {', '.join(map(str, self))}>"


def _name(var: GlobalVar | str) -> str:
    return var.name if isinstance(var, GlobalVar) else var.removeprefix("@")


def _duplicate(what: str, first: Span | None, second: Span | None) -> DuplicateDefinitionError:
    where = f", on line {first.line}" if first and second and first.file == second.file else ""
    return DuplicateDefinitionError(f"{what} is already defined{where}", second)
