"""The three forms of a compile request, read into one."""

import asyncio
from dataclasses import dataclass
from typing import Any, get_args

from fastapi import Request
from pydantic import RootModel

from tensorkiln.api.access import caller_of
from tensorkiln.api.bodies import Body, parse_json
from tensorkiln.api.service import service_of
from tensorkiln.jobs.submission import Submission
from tensorkiln.schema.build import BuildSpec, Labels, SourceRef
from tensorkiln.schema.composite import COMPOSITE
from tensorkiln.schema.formats import HEAD_BYTES, require_format
from tensorkiln.schema.manifest import ResolvedTarget
from tensorkiln.schema.options import Attachment, JsonRequest, Options, SourceEntry
from tensorkiln.schema.problem import fault, program_fault, validated
from tensorkiln.schema.target_kinds import build_target, is_target_string
from tensorkiln.store.sources import StoredSource
from tensorkiln.store.spool import Spool
from tensorkiln.tags.registry import Resolution

_JsonObject = RootModel[dict[str, Any]]


@dataclass(frozen=True)
class Intake:
    submission: Submission
    labels: Labels
    wait: float | None
    uploads: list[Spool]
    """Sent in this request. They are stored only if it misses the cache."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Sent:
    part: str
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
        sent = [_Sent("source", None, await body.raw())]
    return await _intake(request, fields, sent)


async def read_text(request: Request, content: Spool, **fields: Any) -> Intake:
    """One source that is at hand. `fields` are the target and the options."""
    return await _intake(request, fields, [_Sent("source", None, content)])


async def _intake(request: Request, fields: dict[str, Any], sent: list[_Sent]) -> Intake:
    options = _options(fields)
    target = await _resolve(request, fields.get("target"))
    programs = [each for each in sent if each.part == "source"]
    names = [_checked_name(each.name) for each in programs]
    names[0] = options.filename or names[0]
    sources = [await _refer(request, *each, options) for each in zip(programs, names, strict=True)]
    spec = BuildSpec.of(sources, target.effective, options, await _attachments(request, sent))
    labels = Labels.of(spec, names, target.label, options.emit, options.signature)
    project, key = caller_of(request).project, request.headers.get("idempotency-key")
    submission = Submission(project, spec, labels, options.priority, options.toolchain, key)
    service_of(request).uses.note(target.moving_names, submission.key, names[0])
    return Intake(
        submission,
        labels,
        options.wait,
        [source.content for source in sent if isinstance(source.content, Spool)],
        target.warnings,
    )


async def _read_json(body: Body, fields: dict[str, Any]) -> list[_Sent]:
    document = await body.json(JsonRequest)
    target = [] if document.target is None else [("target", document.target)]
    _merge(fields, [*target, *document.options.items()])
    entries = [("source", entry) for entry in document.sources]
    entries += [(part, e) for part in get_args(Attachment) if (e := getattr(document, part))]
    return [_Sent(part, e.name, e.sha256 or _inline(body, e)) for part, e in entries]


def _inline(body: Body, entry: SourceEntry) -> Spool:
    content = body.spool()
    content.write(entry.base64 or (entry.text or "").encode())
    return content


async def _read_form(body: Body, fields: dict[str, Any]) -> list[_Sent]:
    sent = []
    for part in await body.parts():
        if part.name in ("source", *get_args(Attachment)):
            sent.append(_Sent(part.name, part.filename, part.content))
        elif part.name == "options":
            _merge(fields, list(parse_json(part.content, _JsonObject, "options").root.items()))
        else:
            raise fault(
                "invalid_request",
                f"unknown part {part.name[:64]!r}; the parts are source, weights, inputs, options",
            )
    if not any(each.part == "source" for each in sent):
        raise fault("invalid_request", "the form has no part named source")
    return sent


def _merge(fields: dict[str, Any], more: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, value in more:
        first = fields.setdefault(name, value)
        if first != value and (
            name == "target" or _options({name: first}) != _options({name: value})
        ):
            raise fault("invalid_request", f"{name[:64]!r} is given twice, with different values")
    return fields


def _options(fields: dict[str, Any]) -> Options:
    return validated(Options, {k: v for k, v in fields.items() if k != "target"}, "options")


def _checked_name(name: str | None) -> str:
    return _options({"filename": name}).filename or "source" if name else "source"


async def _resolve(request: Request, target: object) -> Resolution:
    if isinstance(target, dict) or (isinstance(target, str) and is_target_string(target)):
        if isinstance(target, dict) and target.get("kind") == COMPOSITE:
            inline = await asyncio.to_thread(service_of(request).registry.build, target)
        else:
            inline = build_target(target)
        return Resolution(ResolvedTarget(config=inline.config), inline.effective)
    if not isinstance(target, str) or not target:
        raise fault("invalid_request", "name a target, as in ?target=x86-64/v3; see GET /v1/tags")
    if target in ("host", "native"):
        raise fault(
            "invalid_target",
            f"{target!r} would mean whichever worker takes the job; name a tag, or let the "
            "client describe its own CPU with `kiln compile --target host`",
        )
    service = service_of(request)
    return await service.recent_tags.get(service.registry.resolve, target)


async def _refer(request: Request, sent: _Sent, name: str, options: Options) -> SourceRef:
    if isinstance(sent.content, Spool):
        format_ = require_format(sent.content.read(HEAD_BYTES), options.format, name)
        return SourceRef(sha256=sent.content.sha256, format=format_)
    stored = await _stored(request, sent.content)
    if told := options.format or stored.format:
        return SourceRef(sha256=sent.content, format=told)
    raise program_fault(
        "unknown_format",
        "cannot tell this source's format",
        file=name,
        help="the `format` option names it outright",
    )


async def _attachments(request: Request, sent: list[_Sent]) -> dict[Attachment, str]:
    digests: dict[Attachment, str] = {}
    for part in get_args(Attachment):
        for content in (each.content for each in sent if each.part == part):
            if part in digests:
                raise fault("invalid_request", f"the {part} part is given twice")
            if isinstance(content, str):
                await _stored(request, content)
            digests[part] = content if isinstance(content, str) else content.sha256
    return digests


async def _stored(request: Request, sha256: str) -> StoredSource:
    sources, project = service_of(request).sources, caller_of(request).project
    stored = await asyncio.to_thread(sources.find, project, sha256)
    if stored is None:
        raise fault("unknown_source", f"no source has digest {sha256}; upload it first")
    return stored
