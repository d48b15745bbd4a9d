"""kiln compile"""

import argparse
import errno
import hashlib
import re
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from tensorkiln.artifact import Artifact
from tensorkiln.atomic import atomic_output
from tensorkiln.cli.terminal import print_json, progress, read_config, seconds, with_client
from tensorkiln.client.administration import target_field
from tensorkiln.client.synchronous import Client
from tensorkiln.client.upload import printable, uploads_of
from tensorkiln.errors import (
    ArgumentError,
    ConflictError,
    KilnError,
    NotFoundError,
    ServerError,
    UnreachableError,
)
from tensorkiln.lockfile import Lock, PinnedTag
from tensorkiln.schema.formats import Format
from tensorkiln.schema.manifest import ResolvedTarget
from tensorkiln.schema.options import EMIT_BY_EXTENSION, Emit, Optimize, Options

Target = str | dict[str, Any] | PinnedTag
Show = Callable[[str, str], None]


def define(parser: argparse.ArgumentParser) -> None:
    add = with_client(parser, _compile).add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="the program; Relay may span several")
    add(
        "-t",
        "--target",
        required=True,
        help="a tag, TAG@REVISION, 'host', a TVM target string or JSON",
    )
    add("-o", "--output", metavar="OUT", required=True, help=f"{_extensions()}; - for stdout")
    add("--emit", choices=get_args(Emit), help="what to emit, where OUT's extension does not say")
    add("--format", choices=get_args(Format), help="default: told from the text")
    add("--entry", help="the function or computation to compile")
    add("--shapes", help="fix dynamic sizes, by input name or index: x=1x3x224x224,1=4")
    add("--symbol", help="prefixes the C names of a static library (default: OUT's name)")
    add("--weights", type=Path, help="a .npz or .safetensors, bound to Relay parameters by name")
    add(
        "--redefine", action="store_const", const=True, help="later Relay FILEs replace definitions"
    )
    add(
        "--verify", action="store_const", const=True, help="check the artifact's values against XLA"
    )
    add("--optimize", choices=get_args(Optimize), help="fast compiles sooner; tune runs sooner")
    add("--inputs", type=Path, help="a .npz of values to verify or tune on (default: seeded ones)")
    add("--priority", type=int, help="from -100 to 100; higher runs first")
    add("--toolchain", help="build only with this toolchain id")
    add("--lock", type=Path, metavar="FILE", help="build with what `kiln lock` pinned there")
    add("--timeout", type=seconds, metavar="SECONDS", help="give up waiting after this long")
    add("--local", action="store_true", help="compile here, with no server")
    add("--fallback-local", action="store_true", help="compile here if the server is down")


def _extensions() -> str:
    return ", ".join(f"{extension} ({emit})" for extension, emit in EMIT_BY_EXTENSION.items())


def _compile(client: Client, arguments: argparse.Namespace) -> None:
    # Build systems stop their commands with SIGTERM, which must cancel the job as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_piped, output = arguments.output == "-", Path(arguments.output)
    if is_piped and arguments.json:
        raise ArgumentError("-o - and --json would both write to standard output")
    if not output.parent.is_dir():
        raise OSError(errno.ENOENT, "No such folder", str(output.parent))
    if any(output.resolve() == file.resolve() for file in arguments.files):
        raise ArgumentError(f"{output} is also an input")
    options = _options(arguments, output)
    is_config = arguments.target.lstrip().startswith("{") or " -" in arguments.target
    target: Target = target_field(read_config(arguments.target) if is_config else arguments.target)
    if arguments.lock:
        target = _apply_lock(arguments.lock, target, options)

    try:
        with progress(arguments.files[0].name) as show:
            artifact = _build(client, arguments, target, options, show)
    except ConflictError as error:
        if arguments.lock and error.code == "toolchain_unavailable":
            error.add_note(f"help: {arguments.lock} pins the toolchain; `kiln lock` updates it")
        raise
    if is_piped:
        sys.stdout.buffer.write(artifact.content)
        return
    if output.suffix.lower() in EMIT_BY_EXTENSION:
        artifact.save(output)
    else:
        with atomic_output(output) as file:
            file.write(artifact.content)
    _report(artifact, output, arguments.json)


def _options(arguments: argparse.Namespace, output: Path) -> dict[str, Any]:
    told, asked = EMIT_BY_EXTENSION.get(output.suffix.lower()), arguments.emit
    if told and asked and told != asked:
        raise ArgumentError(f"--emit {asked} does not go with a {output.suffix} file")
    if not (told or asked):
        raise ArgumentError(f"{output} must end in one of {_extensions()}, or --emit must be given")
    given = {
        name: getattr(arguments, name, None)
        for name in [*Options.model_fields, "weights", "inputs"]
    }
    # A bundle holds the module, and also the notes and the means to check the extension.
    given["emit"] = "bundle" if told == "module" else told or asked
    if told == "static" and not arguments.symbol:
        given["symbol"] = re.sub(r"^(?![A-Za-z])", "m", re.sub(r"[^A-Za-z0-9]", "_", output.stem))
    return {name: value for name, value in given.items() if value is not None}


def _apply_lock(path: Path, target: Target, options: dict[str, Any]) -> Target:
    lock = Lock.read(path)
    if options.setdefault("toolchain", lock.toolchain) != lock.toolchain:
        raise ArgumentError(f"--toolchain contradicts {path}, which pins {lock.toolchain}")
    if not isinstance(target, str) or "@" in target:
        return target
    if target not in lock.tags:
        raise ArgumentError(f"{path} does not pin {target}; run `kiln lock {target}`")
    return lock.tags[target]


def _build(
    client: Client, arguments: argparse.Namespace, target: Target, options: Any, show: Show
) -> Artifact:
    if not arguments.local:
        try:
            return _build_remotely(client, arguments, _as_served(client, target), options, show)
        except (UnreachableError, ServerError) as error:
            if not arguments.fallback_local:
                raise
            warnings.warn(f"{error}; compiling here instead", stacklevel=1)
    here: object = target
    if isinstance(target, PinnedTag):
        here = ResolvedTarget(tag=target.name, revision=target.revision, config=target.config)
    artifact: Artifact = import_module("tensorkiln.worker.local").compile_locally(
        uploads_of(arguments.files), here, options, show, arguments.timeout
    )
    return artifact


def _as_served(client: Client, target: Target) -> str | dict[str, Any]:
    """What is built is always the lock's config. The pin is sent if it means the same there."""
    if not isinstance(target, PinnedTag):
        return target
    with suppress(NotFoundError):
        tag = client.get_tag(str(target))
        if tag.config == target.config:
            return str(target)
        if tag.alias:  # it was locked after the tag that it follows had moved on
            return target.config
    warnings.warn(f"the server's {target} is not the lock's; using the lock's config", stacklevel=1)
    return target.config


def _build_remotely(
    client: Client, arguments: argparse.Namespace, target: Any, options: Any, show: Show
) -> Artifact:
    if not sys.stderr.isatty() or arguments.timeout is not None:
        return client.compile(arguments.files, target, timeout=arguments.timeout, **options)
    job = client.submit(arguments.files, target, **options)
    try:
        for event in () if job.status.done else job.events():
            show(event.kind, event.text)
        return job.wait()
    except KeyboardInterrupt:
        with suppress(KilnError):
            job.cancel()
        raise


def _report(artifact: Artifact, output: Path, as_json: bool) -> None:
    notes = artifact.manifest.notes if artifact.emit == "bundle" else []
    if as_json:
        digest = hashlib.sha256(output.read_bytes() if output.is_file() else artifact.content)
        fields = {"job": artifact.job, "cache": artifact.cache, "notes": notes}
        print_json({"output": printable(output), "sha256": digest.hexdigest()} | fields)
    for note in notes:
        if sys.stderr.isatty() or note.severity == "warning":
            print(note, file=sys.stderr)
    if sys.stderr.isatty():
        how = artifact.cache or "local"
        print(f"{output}: {output.stat().st_size:,} bytes ({how})", file=sys.stderr)
