"""kiln run"""

import argparse
from pathlib import Path

import numpy as np

from tensorkiln.atomic import atomic_output
from tensorkiln.cli.terminal import print_json
from tensorkiln.errors import ArgumentError
from tensorkiln.runtime.program import load
from tensorkiln.runtime.values import Array, from_stored
from tensorkiln.schema.signature import Tensor


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("artifact", type=Path, help="a bundle or a module")
    add(
        "--input",
        metavar="FILE.npy",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        help="one for each tensor, with tuples flattened",
    )
    add("--output", metavar="FILE.npz", type=Path, help="save the results as out0, out1, ...")
    add("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    program = load(arguments.artifact)
    tensors = program.signature.flat_inputs
    if len(arguments.input) != len(tensors):
        raise ArgumentError(
            f"got {len(arguments.input)} inputs, and {program.signature} takes {len(tensors)}"
        )
    results = program.call_flat(*map(_read, arguments.input, tensors))
    outputs = {f"out{index}": _storable(array) for index, array in enumerate(results)}
    if arguments.output:
        with atomic_output(arguments.output) as file:
            np.savez(file, allow_pickle=False, **outputs)
    if arguments.json:
        print_json({name: array.tolist() for name, array in outputs.items()})
    elif not arguments.output:
        for (name, array), result in zip(outputs.items(), results, strict=True):
            print(f"{name}: {Tensor(dtype=result.dtype.name, shape=list(result.shape))}\n{array}")


def _read(path: Path, tensor: Tensor) -> Array:
    with path.open("rb") as file:
        try:
            array = np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise ArgumentError(f"{path} is not a .npy array: {error}") from None
    return from_stored(tensor, array, str(path))


def _storable(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
