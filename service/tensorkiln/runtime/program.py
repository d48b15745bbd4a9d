"""An artifact as a Python function."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tensorkiln import bundle
from tensorkiln.artifact import Artifact
from tensorkiln.errors import ArgumentError, ArtifactError, IncompatibleError
from tensorkiln.runtime import trees
from tensorkiln.runtime.requirements import check_requirements
from tensorkiln.runtime.stages import FlatFunction, StagedFunction
from tensorkiln.schema.manifest import Manifest, ModuleLabel, Stage
from tensorkiln.schema.plan import Plan
from tensorkiln.schema.signature import Signature
from tensorkiln.schema.xla_label import has_label, read_label

if TYPE_CHECKING:
    from tensorkiln.runtime.values import Array


class Program:
    """Call it with numpy values, nested as in the source."""

    def __init__(self, run: FlatFunction, signature: Signature, manifest: Manifest | None) -> None:
        self._run, self._values = run, _runtime_part("values")
        self.signature = signature
        self.manifest = manifest
        """None for a bare module."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self.manifest and (nesting := self.manifest.nesting):
            given = zip(
                self.signature.flat_inputs, trees.leaves(nesting, arguments, keywords), strict=True
            )
            flat = [self._values.as_tensor(tensor, *leaf) for tensor, leaf in given]
            return trees.nest(nesting.result, iter(self._run(flat)))
        if keywords:
            raise ArgumentError(f"{self.signature} takes no keyword arguments")
        inputs = self.signature.inputs
        self._check_count(len(arguments), len(inputs))
        flat = [
            array
            for index, (node, value) in enumerate(zip(inputs, arguments, strict=True))
            for array in self._values.flatten(node, value, _describe(index, node.name))
        ]
        return self._values.nest(self.signature.output, iter(self._run(flat)))

    def call_flat(self, *arguments: Any) -> list["Array"]:
        """Call with the signature's tensors in order, and get the result's in order."""
        tensors = self.signature.flat_inputs
        self._check_count(len(arguments), len(tensors))
        return self._run(
            [
                self._values.as_tensor(tensor, value, _describe(index, tensor.name))
                for index, (tensor, value) in enumerate(zip(tensors, arguments, strict=True))
            ]
        )

    def __repr__(self) -> str:
        return f"<Program {self.signature}>"

    def _check_count(self, given: int, wanted: int) -> None:
        if given != wanted:
            raise ArgumentError(f"got {given} arguments, and {self.signature} takes {wanted}")


def load(artifact: Artifact | bytes | str | os.PathLike[str]) -> Program:
    """Load a bundle or a bare module. An artifact is native code: load only those you trust."""
    if isinstance(artifact, Artifact):
        artifact = artifact.content
    content = artifact if isinstance(artifact, bytes) else Path(artifact).read_bytes()
    if bundle.is_bundle(content):
        manifest = bundle.read_manifest(content)
        if manifest.plan:
            stages = [(each, _load_stage(content, each, manifest.plan)) for each in manifest.stages]
            return Program(StagedFunction(manifest.plan, stages), manifest.signature, manifest)
        [stage] = manifest.stages
        module, backend = bundle.read_module(content, stage), stage.backend
        signature, requires = manifest.signature, stage.requires
    else:
        label = label_of(content)
        manifest, module, backend = None, content, "xla" if has_label(content) else "iree"
        signature, requires = label.signature, label.requires
    check_requirements(requires)
    run = _runtime_part(f"{backend}_module").Module(module, requires.driver, signature.flat_outputs)
    return Program(run, signature, manifest)


def _load_stage(content: bytes, stage: Stage, plan: Plan) -> FlatFunction:
    module = bundle.read_module(content, stage)
    try:
        check_requirements(stage.requires)
        run: FlatFunction = _runtime_part(f"{stage.backend}_module").Module(
            module, stage.requires.driver, [plan.values[name] for name in stage.outputs]
        )
    except IncompatibleError as error:
        raise IncompatibleError(f"device {stage.device!r}: {error}") from None
    return run


def label_of(module: bytes) -> ModuleLabel:
    """What a bare module says of itself."""
    if has_label(module):
        try:
            return read_label(module)
        except ValueError:
            raise ArtifactError("the label at the end of this .xla file is damaged") from None
    if b"pjrt_ifrt" in module[:32]:
        raise ArtifactError("this .xla file is cut short, or was not built by TensorKiln")
    label: ModuleLabel = _runtime_part("iree_module").read_label(module)
    return label


def _runtime_part(name: str) -> ModuleType:
    try:
        return import_module(f"tensorkiln.runtime.{name}")
    except ModuleNotFoundError as error:
        raise IncompatibleError(
            f"running this artifact needs {error.name}; install TensorKiln's [runtime] extra"
        ) from None


def _describe(index: int, name: str | None) -> str:
    return f"argument {index} ({name})" if name else f"argument {index}"
