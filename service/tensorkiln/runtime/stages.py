"""Running a program's stages, each device's on a thread of its own."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tensorkiln.errors import ArtifactError, ExecutionError
from tensorkiln.schema.manifest import Stage
from tensorkiln.schema.plan import Plan

if TYPE_CHECKING:
    from tensorkiln.runtime.values import Array

FlatFunction = Callable[[Sequence["Array"]], list["Array"]]


class StagedFunction:
    def __init__(self, plan: Plan, stages: Sequence[tuple[Stage, FlatFunction]]) -> None:
        self._outputs = plan.outputs
        self._by_device: dict[str, list[tuple[Stage, FlatFunction]]] = {}
        self._uses = Counter(plan.outputs)
        # In the manifest's order each stage can run, so no device can wait on another for ever.
        made = {name for name in plan.values if name.startswith("in")}
        for stage, run in stages:
            if not made.issuperset(stage.inputs):
                raise ArtifactError(f"{stage.file} needs a value that no earlier stage makes")
            made.update(stage.outputs)
            self._uses.update(stage.inputs)
            self._by_device.setdefault(stage.device, []).append((stage, run))

    def __call__(self, inputs: Sequence["Array"]) -> list["Array"]:
        values = _Values({f"in{i}": array for i, array in enumerate(inputs)}, self._uses.copy())
        ours, *others = self._by_device.values()
        threads = [threading.Thread(target=values.work, args=[stages]) for stages in others]
        for thread in threads:
            thread.start()
        values.work(ours)
        for thread in threads:
            thread.join()
        return values.results(self._outputs)


class _Values:
    """One call's values. Each is dropped when its last user has taken it."""

    def __init__(self, held: dict[str, "Array"], uses: Counter[str]) -> None:
        self._held, self._uses = held, uses
        self._changed = threading.Condition()
        self._failure: BaseException | None = None

    def work(self, stages: Sequence[tuple[Stage, FlatFunction]]) -> None:
        try:
            for stage, run in stages:
                self._put(stage.outputs, run(self._take(stage.inputs)))
        except BaseException as error:
            if isinstance(error, ExecutionError):
                error = ExecutionError(f"{stage.file} failed on device {stage.device}: {error}")
            with self._changed:
                self._failure = self._failure or error
                self._changed.notify_all()

    def results(self, names: Sequence[str]) -> list["Array"]:
        # A caller may write to a result, so none shares memory with an input or with another.
        shared = {name for name in names if name.startswith("in") or names.count(name) > 1}
        arrays = self._take(names)
        return [a.copy() if name in shared else a for name, a in zip(names, arrays, strict=True)]

    def _take(self, names: Sequence[str]) -> list["Array"]:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or all(n in self._held for n in names))
            if self._failure:
                raise self._failure
            arrays = [self._held[name] for name in names]
            self._uses.subtract(names)
            for name in names:
                if not self._uses[name]:
                    self._held.pop(name, None)
            return arrays

    def _put(self, names: Sequence[str], arrays: Sequence["Array"]) -> None:
        with self._changed:
            self._held.update(zip(names, arrays, strict=True))
            self._changed.notify_all()
