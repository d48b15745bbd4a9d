"""Making a failing case as small as it can be while it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fuzz.case import Case, batch_of
from fuzz.program import Program, Step

_MOST_TRIES = 30


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """No value changes as the program shrinks, so the case stays valid and exact."""
    tried: set[str] = set()
    while True:
        for program in _smaller(case):
            candidate = Case(program.pruned(), case.right)
            if (text := candidate.program.text) not in tried:
                tried.add(text)
                if len(tried) > _MOST_TRIES:
                    return case
                if still_fails(candidate):
                    case = candidate
                    break
        else:
            return case


def fewest(cases: list[Case], still_fails: Callable[[Case], bool]) -> list[Case]:
    """Of programs that fail only together: ever smaller runs of them are left out."""
    length = len(cases)
    while length := length // 2:
        for start in reversed(range(0, len(cases), length)):
            kept = cases[:start] + cases[start + length :]
            if kept and still_fails(batch_of(kept)):
                cases = kept
    return cases


def _smaller(case: Case) -> Iterator[Program]:
    """The boldest first."""
    program, outputs = case.program, case.program.outputs
    if len(outputs) > 1:
        half = len(outputs) // 2
        yield from (replace(program, outputs=part) for part in (outputs[:half], outputs[half:]))
        for dropped in outputs:
            yield replace(program, outputs=[output for output in outputs if output != dropped])
    for step in reversed(program.steps):
        if set(step.results).isdisjoint(outputs):
            yield _with_inputs_for(step, case)
        else:
            earlier = [value for value in step.operands if value not in program.inputs]
            others = [output for output in outputs if output not in step.results]
            if kept := list(dict.fromkeys([*others, *earlier])):
                yield replace(program, outputs=kept)


def _with_inputs_for(step: Step, case: Case) -> Program:
    return replace(
        case.program,
        inputs=case.program.inputs | {value: case.right[value] for value in step.results},
        steps=[other for other in case.program.steps if other is not step],
    )
