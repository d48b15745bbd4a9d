"""kiln compile"""

import argparse
import errno
import hashlib
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from tensorkiln.artifact import Artifact
from tensorkiln.cli.terminal import print_json, progress, read_config, with_client
from tensorkiln.client.administration import target_field
from tensorkiln.client.synchronous import Client
from tensorkiln.client.upload import uploads_of
from tensorkiln.errors import ArgumentError
from tensorkiln.schema.formats import Format
from tensorkiln.schema.options import EMIT_BY_EXTENSION, Emit

_PASSED_ON = (
    "format",
    "entry",
    "shapes",
    "weights",
    "redefine",
    "verify",
    "inputs",
    "priority",
    "toolchain",
)


def define(parser: argparse.ArgumentParser) -> None:
    add = with_client(parser, _compile).add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="the program; Relay may span several")
    add(
        "-t",
        "--target",
        required=True,
        help="a tag, TAG@REVISION, 'host', a TVM target string or JSON",
    )
    add("-o", "--output", metavar="OUT", required=True, type=Path, help=_output_help())
    add("--emit", choices=get_args(Emit), help="what to emit, where OUT's extension does not say")
    add("--format", choices=get_args(Format), help="default: told from the text")
    add("--entry", help="the function or computation to compile")
    add("--shapes", help="fix dynamic sizes, by input name or index: x=1x3x224x224,1=4")
    add("--weights", type=Path, help="a .npz or .safetensors, bound to Relay parameters by name")
    add(
        "--redefine", action="store_const", const=True, help="later Relay FILEs replace definitions"
    )
    add(
        "--verify", action="store_const", const=True, help="check the artifact's values against XLA"
    )
    add("--inputs", type=Path, help="a .npz of values for --verify (default: seeded ones)")
    add("--priority", type=int, help="from -100 to 100; higher runs first")
    add("--toolchain", help="build only with this toolchain id")
    add("--timeout", type=float, metavar="SECONDS", help="give up waiting after this long")
    add("--local", action="store_true", help="compile here, with no server")


def _output_help() -> str:
    return ", ".join(f"{extension} ({emit})" for extension, emit in EMIT_BY_EXTENSION.items())


def _compile(client: Client, arguments: argparse.Namespace) -> None:
    output: Path = arguments.output
    emit = _emit(output, arguments.emit)
    if not output.parent.is_dir():
        raise OSError(errno.ENOENT, "No such folder", str(output.parent))
    if any(output.resolve() == file.resolve() for file in arguments.files):
        raise ArgumentError(f"{output} is also an input")
    is_config = arguments.target.lstrip().startswith("{") or " -" in arguments.target
    target = target_field(read_config(arguments.target) if is_config else arguments.target)
    options: Any = {
        n: getattr(arguments, n) for n in _PASSED_ON if getattr(arguments, n) is not None
    }
    # A bundle holds the module, and also the notes and the means to check the extension.
    is_known = output.suffix.lower() in EMIT_BY_EXTENSION
    options["emit"] = "bundle" if emit == "module" and is_known else emit

    with progress(arguments.files[0].name) as show:
        if arguments.local:
            local = import_module("tensorkiln.worker.local")
            artifact = local.compile_locally(uploads_of(arguments.files), target, options, show)
        elif sys.stderr.isatty() and arguments.timeout is None:
            job = client.submit(arguments.files, target, **options)
            for event in () if job.status.done else job.events():
                show(event.kind, event.text)
            artifact = job.wait()
        else:
            artifact = client.compile(arguments.files, target, timeout=arguments.timeout, **options)
    artifact.save(output)
    _report(artifact, output, arguments.json)


def _emit(output: Path, asked: str | None) -> str:
    told = EMIT_BY_EXTENSION.get(output.suffix.lower())
    if told and asked and told != asked:
        raise ArgumentError(f"--emit {asked} does not go with a {output.suffix} file")
    if emit := told or asked:
        return emit
    raise ArgumentError(f"{output} must end in one of {_output_help()}, or --emit must be given")


def _report(artifact: Artifact, output: Path, as_json: bool) -> None:
    notes = artifact.manifest.notes if artifact.emit == "bundle" else []
    if as_json:
        with output.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        fields = {"job": artifact.job, "cache": artifact.cache, "notes": notes}
        print_json({"output": output, "sha256": digest} | fields)
    for note in notes:
        if sys.stderr.isatty() or note.severity == "warning":
            print(note, file=sys.stderr)
    if sys.stderr.isatty():
        how = artifact.cache or "local"
        print(f"{output}: {output.stat().st_size:,} bytes ({how})", file=sys.stderr)
