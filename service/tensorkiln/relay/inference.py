"""Type inference: unification, with each operator's shape rule retried until it has its inputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tensorkiln.relay import syntax as s
from tensorkiln.relay import types as t
from tensorkiln.relay.coverage import uncovered
from tensorkiln.relay.errors import Span, TypeCheckError, UnknownGlobalError
from tensorkiln.relay.metadata import no_value
from tensorkiln.relay.module import Module
from tensorkiln.relay.operators import OPERATORS, find_operator
from tensorkiln.relay.schedule import Block, Schedule
from tensorkiln.relay.unification import Solver, Unknown, instantiate, known, resolved, unknowns


class Types(Mapping[s.Expr, t.Type]):
    """The type of each function, variable and expression that was checked."""

    def __init__(self, found: Mapping[s.Expr, t.Type]) -> None:
        self._found = found

    def __getitem__(self, node: s.Expr) -> t.Type:
        return resolved(self._found[node])

    def __iter__(self) -> Iterator[s.Expr]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)


def infer_types(module: Module, entry: s.GlobalVar | str | None = None) -> Types:
    """Check the functions that `entry` reaches, or all of them."""
    checker = Checker(module)
    checker.check([module[entry]] if entry else list(module.values()))
    return checker.finish()


class Checker:
    def __init__(self, module: Module) -> None:
        self._module, self._solver = module, Solver()
        self._types: dict[s.Expr, t.Type] = {}
        self._waiting: dict[s.Expr, None] = {}
        self._schedule: Schedule
        self._in_scope: set[s.Var] = set()
        self.schedules: dict[s.Function, Schedule] = {}
        """Of each global function that was reached."""
        self.types = Types(self._types)

    def check(self, roots: Sequence[s.Function]) -> None:
        order = self._callees_first(roots)
        for function in order:
            self._declare(function)
        for function in order:
            self._schedule = self.schedules[function]
            try:
                self._function(function)
            except RecursionError:
                raise TypeCheckError("a type here nests too deeply", function.span) from None
            self._solver.run()

    def assume(self, var: s.Var, type_: t.Type, what: str) -> None:
        """Give a variable a type that is known from elsewhere."""
        self._fit(type_, self._types[var], var.span, what)
        self._solver.run()

    def finish(self) -> Types:
        for node in self._waiting:
            open_ = (v for v in self._types if isinstance(v, s.Var) and unknowns(self._types[v]))
            var = next(open_, None)
            what, span = (f"%{var.name}", var.span) if var else ("this", node.span)
            raise TypeCheckError(f"cannot infer the type of {what}", span, help="annotate it")
        return self.types

    def _callees_first(self, roots: Sequence[s.Function]) -> list[s.Function]:
        order: list[s.Function] = []
        pending = [(function, False) for function in reversed(roots)]
        while pending:
            function, is_done = pending.pop()
            if is_done:
                order.append(function)
            elif function not in self.schedules:
                schedule = self.schedules[function] = Schedule(function)
                pending.append((function, True))
                pending += [
                    (self._global(v), False) for v in schedule.uses if isinstance(v, s.GlobalVar)
                ]
        return order

    def _global(self, var: s.GlobalVar) -> s.Function:
        try:
            return self._module[var.name]
        except UnknownGlobalError as error:
            raise TypeCheckError(error.message, var.span) from None

    def _annotated(self, type_: t.Type | None, span: Span | None) -> t.Type:
        if type_ is None or isinstance(type_, t.IncompleteType):
            return Unknown()
        if isinstance(type_, t.DataType):
            if not (definition := self._module.types.get(type_.name)):
                raise TypeCheckError(f"unknown type {type_.name}", span)
            if len(type_.arguments) != (count := len(definition.type_params)):
                raise TypeCheckError(f"{type_}: {type_.name} takes {count} type arguments", span)
        return type_.with_parts(tuple(self._annotated(part, span) for part in type_.parts))

    def _variable(self, var: s.Var) -> t.Type:
        if var not in self._types:
            self._types[var] = self._annotated(var.annotation, var.span)
        return self._types[var]

    def _declare(self, node: s.Function) -> t.FuncType:
        if node not in self._types:
            params = tuple(map(self._variable, node.params))
            result = self._annotated(node.result_type, node.span)
            self._types[node] = t.FuncType(params, result, node.type_params)
        declared = self._types[node]
        assert isinstance(declared, t.FuncType)
        return declared

    def _fit(self, actual: t.Type, wanted: t.Type, span: Span | None, what: str) -> None:
        if not self._solver.unify(actual, wanted):
            raise TypeCheckError(
                f"{what} has type {resolved(actual)}, where {resolved(wanted)} is needed", span
            )

    def _function(self, node: s.Function) -> t.Type:
        declared = self._declare(node)
        actual = self._block(self._schedule.blocks[node][0], node.params)
        last = node.body.body if isinstance(node.body, s.Let) else node.body
        span = node.span if isinstance(last, s.ATOMS) else last.span
        self._fit(actual, declared.result, span, "the function's result")
        return declared

    def _block(self, block: Block, given: Sequence[s.Var] = ()) -> t.Type:
        bindings = [node for node in block.statements if isinstance(node, s.Binding)]
        bound = {*given, *(binding.var for binding in bindings if binding.var)} - self._in_scope
        self._in_scope |= bound
        for node in block.statements:
            self._types[node] = self._statement(node)
            self._solver.run()
        result = self._use(block.result)
        self._in_scope -= bound
        return result

    def _use(self, node: s.Expr) -> t.Type:
        return instantiate(self._generic(node))

    def _generic(self, node: s.Expr) -> t.Type:
        match node:
            case s.Var():
                if node not in self._in_scope:
                    raise TypeCheckError(f"%{node.name} is used outside its scope", node.span)
                return self._variable(node)
            case s.Constant():
                self._types[node] = node.type
            case s.GlobalVar():
                self._types[node] = self._types[self._global(node)]
            case s.MetaRef():
                raise TypeCheckError(*no_value(node))
            case s.Op() if node.name in self._module.constructors:
                made = self._constructor(node.name, node.span)
                return made if made.params else made.result
            case s.Op():
                find_operator(node.name, node.span)
                raise TypeCheckError(
                    f"operator {node.name} is not a value", node.span, help="wrap it in a `fn`"
                )
        return self._types[node]

    def _constructor(self, name: str, span: Span | None) -> t.FuncType:
        if not (owner := self._module.constructors.get(name)):
            raise TypeCheckError(f"unknown constructor {name}", span)
        fresh: dict[t.Type, t.Type] = {param: Unknown() for param in owner.type_params}
        fields = (resolved(self._annotated(f, owner.span), fresh) for f in owner.constructors[name])
        return t.FuncType(tuple(fields), t.DataType(owner.name, tuple(fresh.values())))

    def _statement(self, node: s.Expr) -> t.Type:
        span, blocks = node.span, self._schedule.blocks.get(node, [])
        match node:
            case s.Call():
                return self._call(node)
            case s.Tuple():
                return t.TupleType(map(self._use, node.fields))
            case s.TupleGetItem():
                return self._projection(node)
            case s.Function():
                return self._function(node)
            case s.Let():
                return self._block(blocks[0])
            case s.Match():
                return self._match(node, blocks)
            case s.If():
                self._fit(
                    self._use(node.condition), t.TensorType((), "bool"), span, "the condition"
                )
                then, otherwise = map(self._block, blocks)
                self._fit(otherwise, then, span, "the `else` branch")
                return then
            case s.RefCreate():
                return t.RefType(self._use(node.value))
            case s.RefRead():
                content = Unknown()
                self._fit(self._use(node.ref), t.RefType(content), span, "ref_read's operand")
                return content
            case s.RefWrite():
                self._fit(self._use(node.ref), t.RefType(self._use(node.value)), span, "the cell")
            case s.Binding():
                value = self._generic(node.value)
                if node.var:
                    self._fit(value, self._variable(node.var), span, f"%{node.var.name}'s value")
        return t.TupleType(())

    def _call(self, node: s.Call) -> t.Type:
        callee, arguments = node.callee, [self._use(argument) for argument in node.args]
        name = "the function"
        if isinstance(callee, s.Op):
            if callee.name not in self._module.constructors:
                return self._operator(node, callee.name, arguments)
            name, function = callee.name, known(self._constructor(callee.name, node.span))
        else:
            function = self._use(callee)
            if isinstance(callee, s.GlobalVar | s.Var):
                name = f"{'%' if isinstance(callee, s.Var) else '@'}{callee.name}"
        if node.attrs and "attrs_type_key" not in node.attrs:
            raise TypeCheckError(f"{name} is not an operator, and takes no attributes", node.span)
        if not isinstance(function, t.FuncType):
            result = Unknown()
            self._fit(function, t.FuncType(tuple(arguments), result), node.span, "the callee")
            return result
        if len(arguments) != len(function.params):
            raise TypeCheckError(
                f"{name} takes {len(function.params)} arguments, not {len(arguments)}", node.span
            )
        for number, (actual, wanted) in enumerate(zip(arguments, function.params, strict=True), 1):
            self._fit(actual, wanted, node.span, f"argument {number} of {name}")
        return function.result

    def _deferred(self, node: s.Expr, what: str, rule: Callable[[], t.Type]) -> t.Type:
        """The type that a rule gives, now or once the unknown that blocks it is solved."""
        result = Unknown()

        def attempt() -> None:
            try:
                found = rule()
            except _Blocked as blocked:
                self._waiting[node] = None
                blocked.unknown.waiting.append(attempt)
            else:
                self._waiting.pop(node, None)
                self._fit(found, result, node.span, what)

        attempt()
        return result

    def _operator(self, node: s.Call, name: str, operands: list[t.Type]) -> t.Type:
        call = find_operator(name, node.span).bind(len(operands), node.attrs, node.span)
        if OPERATORS[name].is_identity:
            return operands[0]

        def rule() -> t.Type:
            if operands and not unknowns(operands[0]) and any(map(unknowns, operands[1:])):
                implied = call.weights(resolved(operands[0]))
                for operand, weight in zip(operands[1:], implied, strict=False):
                    if isinstance(known(operand), Unknown):
                        self._solver.unify(operand, weight)
            for operand in operands:
                for unknown in unknowns(operand):
                    raise _Blocked(unknown)
            return call.result([resolved(operand) for operand in operands])

        return self._deferred(node, f"the result of {name}", rule)

    def _projection(self, node: s.TupleGetItem) -> t.Type:
        operand = self._use(node.value)

        def rule() -> t.Type:
            whole = known(operand)
            if isinstance(whole, Unknown):
                raise _Blocked(whole)
            if not isinstance(whole, t.TupleType) or not 0 <= node.index < len(whole.fields):
                raise TypeCheckError(f"{resolved(whole)} has no item .{node.index}", node.span)
            return whole.fields[node.index]

        return self._deferred(node, f"item .{node.index}", rule)

    def _match(self, node: s.Match, blocks: list[Block]) -> t.Type:
        value, result = self._use(node.value), Unknown()
        for (pattern, body), block in zip(node.arms, blocks, strict=True):
            self._pattern(pattern, value)
            arm = self._block(block, s.pattern_variables(pattern))
            self._fit(
                arm, result, node.span if isinstance(body, s.ATOMS) else body.span, "this arm"
            )
        rows = [[pattern] for pattern, _ in node.arms]
        if node.complete and (missed := uncovered(rows, 1, self._module.constructors)):
            raise TypeCheckError(
                f"this match does not cover {missed[0]}",
                node.span,
                help="add an arm, or write `match?` to fail at run time",
            )
        return result

    def _pattern(self, pattern: s.Pattern, value: t.Type) -> None:
        if isinstance(pattern, s.Var):
            self._fit(value, self._variable(pattern), pattern.span, f"%{pattern.name}'s value")
        elif pattern:
            fields: tuple[t.Type, ...] = tuple(Unknown() for _ in pattern.fields)
            whole: t.Type = t.TupleType(fields)
            if pattern.constructor:
                made = self._constructor(pattern.constructor, pattern.span)
                if len(made.params) != len(fields):
                    raise TypeCheckError(
                        f"{pattern.constructor} has {len(made.params)} fields, not {len(fields)}",
                        pattern.span,
                    )
                fields, whole = made.params, made.result
            self._fit(value, whole, pattern.span, "the matched value")
            for field, type_ in zip(pattern.fields, fields, strict=True):
                self._pattern(field, type_)


class _Blocked(Exception):
    def __init__(self, unknown: Unknown) -> None:
        self.unknown = unknown
