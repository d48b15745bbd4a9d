"""The three forms of a compile request, read into one."""

import asyncio
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from pydantic import RootModel

from tensorkiln.api.access import caller_of
from tensorkiln.api.bodies import Body, parse_json
from tensorkiln.api.service import service_of
from tensorkiln.jobs.submission import Submission
from tensorkiln.schema.build import BuildSpec, Labels, SourceRef
from tensorkiln.schema.formats import HEAD_BYTES, require_format, require_linkable
from tensorkiln.schema.manifest import ResolvedTarget
from tensorkiln.schema.options import JsonRequest, Options, SourceEntry
from tensorkiln.schema.problem import fault, program_fault, validated
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.store.spool import Spool

_JsonObject = RootModel[dict[str, Any]]


@dataclass(frozen=True)
class Intake:
    submission: Submission
    labels: Labels
    wait: float | None
    uploads: list[Spool]
    """Sent in this request. They are stored only if it misses the cache."""


@dataclass(frozen=True)
class _Sent:
    name: str | None
    content: Spool | str
    """The bytes, or the digest of an earlier upload."""


async def read_request(request: Request, body: Body) -> Intake:
    fields = _merge({}, request.query_params.multi_items())
    # What the query alone can show to be wrong is refused before any upload.
    _options(fields)
    if "target" in fields:
        await _resolve(request, fields["target"])

    if body.media_type == "application/json":
        sent = await _read_json(body, fields)
    elif body.media_type == "multipart/form-data":
        sent = await _read_form(body, fields)
    else:
        await _resolve(request, fields.get("target"))
        sent = [_Sent(None, await body.raw())]

    options = _options(fields)
    target = await _resolve(request, fields.get("target"))
    names = [options.filename or _checked_name(source.name) for source in sent]
    sources = [await _refer(request, s, name, options) for s, name in zip(sent, names, strict=True)]
    require_linkable([source.format for source in sources])
    spec = BuildSpec.of(sources, target.target, options)
    labels = Labels.of(spec, names, target, options.emit)
    project = caller_of(request).project
    return Intake(
        Submission(project, spec, labels, options.priority, options.toolchain),
        labels,
        options.wait,
        [source.content for source in sent if isinstance(source.content, Spool)],
    )


async def _read_json(body: Body, fields: dict[str, Any]) -> list[_Sent]:
    document = await body.json(JsonRequest)
    target = [] if document.target is None else [("target", document.target)]
    _merge(fields, [*target, *document.options.items()])
    return [_Sent(entry.name, entry.sha256 or _inline(body, entry)) for entry in document.sources]


def _inline(body: Body, entry: SourceEntry) -> Spool:
    content = body.spool()
    content.write(entry.base64 or (entry.text or "").encode())
    return content


async def _read_form(body: Body, fields: dict[str, Any]) -> list[_Sent]:
    sent = []
    for part in await body.parts():
        if part.name == "source":
            sent.append(_Sent(part.filename, part.content))
        elif part.name == "options":
            _merge(fields, list(parse_json(part.content, _JsonObject, "options").root.items()))
        elif part.name in ("weights", "inputs"):
            raise fault("invalid_request", f"the {part.name} part is not implemented")
        else:
            raise fault(
                "invalid_request",
                f"unknown part {part.name[:64]!r}; the parts are source and options",
            )
    if not sent:
        raise fault("invalid_request", "the form has no part named source")
    return sent


def _merge(fields: dict[str, Any], more: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, value in more:
        if fields.setdefault(name, value) != value:
            raise fault("invalid_request", f"{name[:64]!r} is given twice, with different values")
    return fields


def _options(fields: dict[str, Any]) -> Options:
    return validated(Options, {k: v for k, v in fields.items() if k != "target"}, "options")


def _checked_name(name: str | None) -> str:
    return _options({"filename": name}).filename or "source" if name else "source"


async def _resolve(request: Request, target: object) -> ResolvedTarget:
    if isinstance(target, dict):
        return ResolvedTarget(config=build_target(target).config)
    if not isinstance(target, str) or not target:
        raise fault("invalid_request", "name a target, as in ?target=x86-64/v3; see GET /v1/tags")
    if target in ("host", "native"):
        raise fault(
            "invalid_target",
            f"{target!r} would mean whichever worker takes the job; name a tag, or let the "
            "client describe its own CPU with `kiln compile --target host`",
        )
    service = service_of(request)
    tag = await service.recent_tags.get(service.registry.resolve, target)
    return ResolvedTarget(tag=tag.name, revision=tag.revision, config=tag.config or {})


async def _refer(request: Request, sent: _Sent, name: str, options: Options) -> SourceRef:
    if isinstance(sent.content, Spool):
        format_ = require_format(sent.content.read(HEAD_BYTES), options.format, name)
        return SourceRef(sha256=sent.content.sha256, format=format_)
    sources, project = service_of(request).sources, caller_of(request).project
    stored = await asyncio.to_thread(sources.find, project, sent.content)
    if stored is None:
        raise fault("unknown_source", f"no source has digest {sent.content}; upload it first")
    if told := options.format or stored.format:
        return SourceRef(sha256=sent.content, format=told)
    raise program_fault(
        "unknown_format",
        "cannot tell this source's format",
        file=name,
        help="the `format` option names it outright",
    )
