"""Trying a batch of programs on every target, and shrinking and saving what fails."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fuzz import interpreter
from fuzz.building import Compiler
from fuzz.case import Case, batch_of
from fuzz.reference import NoReference, Reference
from fuzz.report import REFERENCE, Outcome
from fuzz.shrinker import fewest, shrink
from fuzz.trial import Failure, try_case

_INTERPRET_EVERY = 10


class Runner:
    def __init__(self, compilers: Sequence[Compiler], folder: Path, focus: Sequence[str]) -> None:
        self._compilers, self._folder, self._focus = compilers, folder, focus
        self._reference = Reference()
        self._refusals_seen: set[tuple[str, str]] = set()

    def run(self, seeds: Sequence[int]) -> Iterator[Outcome]:
        cases = []
        for seed in seeds:
            try:
                cases.append(case := self._reference.case(seed, self._focus))
            except NoReference as error:
                yield Outcome(REFERENCE, str(seed), "crashed", str(error)[:200])
                continue
            if self._focus or seed % _INTERPRET_EVERY == 0:
                yield from self._check_reference(case)
        for compiler in self._compilers:
            fit = [
                each for each in cases if compiler.takes(each.inputs + each.expected, each.has_f64)
            ]
            for outcome in self._try_batch(compiler, fit) if fit else ():
                is_unchecked = outcome.target == compiler.tag and not compiler.runs_here
                is_unchecked &= outcome.verdict == "right"
                yield replace(outcome, verdict="compiled") if is_unchecked else outcome

    def close(self) -> None:
        self._reference.close()

    def _try_batch(self, compiler: Compiler, cases: list[Case]) -> list[Outcome]:
        """A failing batch is halved. It is itself the finding if both halves pass."""
        failure = try_case(compiler, batch_of(cases))
        if failure is None:
            return [Outcome(compiler.tag, case.program.name, "right") for case in cases]
        outcomes = []
        if len(cases) > 1:
            wrong = [case for case in cases if failure.outputs.intersection(case.program.outputs)]
            outcomes = [
                Outcome(compiler.tag, case.program.name, "right")
                for case in cases
                if wrong and not failure.outputs.intersection(case.program.outputs)
            ]
            half = len(cases) // 2
            for part in [[case] for case in wrong] or [cases[:half], cases[half:]]:
                outcomes += self._try_batch(compiler, part)
        if all(outcome.verdict == "right" for outcome in outcomes):
            outcomes += self._finding(compiler, cases, failure)
        return outcomes

    def _finding(
        self, compiler: Compiler, cases: list[Case], failure: Failure
    ) -> Iterator[Outcome]:
        """Only a refusal's message tells its kind. Other kinds are named by the steps left."""
        name, kind = batch_of(cases).program.name, failure.symptom
        if (compiler.tag, kind) not in self._refusals_seen:

            def still_fails(smaller: Case) -> bool:
                found = try_case(compiler, smaller)
                return found is not None and found.symptom == failure.symptom

            print(f"shrinking {name} on {compiler.tag}: {failure.detail}", flush=True)
            case = batch_of(fewest(cases, still_fails))
            if outputs := [each for each in case.program.outputs if each in failure.outputs]:
                smaller = Case(replace(case.program, outputs=outputs).pruned(), case.right)
                if outputs != case.program.outputs and still_fails(smaller):
                    case = smaller
            case = shrink(case, still_fails)
            steps = ", ".join(step.rule for step in case.program.steps)
            self._save(case, compiler.tag, failure.verdict, steps)
            if failure.verdict == "refused":
                self._refusals_seen.add((compiler.tag, kind))
            else:
                kind = f"{kind}, from {steps}"
            if failure.verdict == "wrong":
                yield from self._check_reference(case)
        yield Outcome(compiler.tag, name, failure.verdict, kind)

    def _check_reference(self, case: Case) -> Iterator[Outcome]:
        if agrees := interpreter.agrees(case):
            yield Outcome(REFERENCE, case.program.name, "right")
        elif agrees is not None:
            case = shrink(case, lambda smaller: interpreter.agrees(smaller) is False)
            steps = ", ".join(step.rule for step in case.program.steps)
            self._save(case, REFERENCE, "wrong", steps)
            yield Outcome(REFERENCE, case.program.name, "wrong", f"other values, from {steps}")

    def _save(self, case: Case, target: str, verdict: str, steps: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        name = f"{verdict}_{case.program.name}_{target}".replace("/", "_").replace(".", "_")
        case.save(self._folder / name)
        print(f"{self._folder / name}.mlir: {steps}", flush=True)
