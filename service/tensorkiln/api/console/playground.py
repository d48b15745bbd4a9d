"""Paste a program, pick a tag, and see what comes of it. Each result is an ordinary job."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from fastapi import Request, Response

from tensorkiln.api import compiling
from tensorkiln.api.access import caller_of, count_request
from tensorkiln.api.console.pages import MAX_FORM_BYTES, form_of, page_router, redirect, render
from tensorkiln.api.intake import read_text
from tensorkiln.api.service import Service, service_of
from tensorkiln.jobs.ledger import Job
from tensorkiln.schema.diagnostic import Diagnostic
from tensorkiln.schema.problem import Fault, Problem
from tensorkiln.store.blobs import BlobLost

router = page_router()
_PATH = "/console/playground"
_SHOWN_BYTES = 1 << 19
_SUGGESTED_TAGS = 1000
_READING_SECONDS = 10
_CONTEXT_LINES = 3
_EXAMPLE = """HloModule dense

ENTRY main {
  x = f32[8,64] parameter(0)
  w = f32[64,16] parameter(1)
  xw = f32[8,16] dot(x, w),
    lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT y = f32[8,16] tanh(xw)
}
"""


@router.get(_PATH)
def show_playground(
    request: Request,
    target: str = "x86-64/v3",
    stablehlo: str = "",
    asm: str = "",
    bundle: str = "",
) -> Response:
    service, project = service_of(request), caller_of(request).project
    ids = {"stablehlo": stablehlo, "asm": asm, "bundle": bundle}
    jobs = {emit: service.ledger.get(project, job_id) for emit, job_id in ids.items() if job_id}
    if not jobs:
        return _render(request, _EXAMPLE, target)
    source = next(iter(jobs.values())).labels.sources[0]
    stored = service.sources.find(project, source.sha256)
    text = _text(service, source.sha256) if stored and stored.size <= MAX_FORM_BYTES else ""
    statuses = [job.status for job in jobs.values()]
    problem = next((status.error for status in statuses if status.error), None)
    notes = [note for status in statuses for note in status.notes]
    with suppress(Fault):  # a target string, or a tag that has gone since
        warnings = service.registry.resolve(target).warnings
        notes += [Diagnostic(severity="warning", message=warning) for warning in warnings]
    listings = {emit: _listing(service, jobs[emit]) for emit in jobs.keys() - {"bundle"}}
    jobs_shown = {emit: job.status for emit, job in jobs.items()}
    return _render(request, text, target, problem, notes, jobs=jobs_shown, listings=listings)


@router.post(_PATH)
async def compile_text(request: Request) -> Response:
    form, service = form_of(request), service_of(request)
    text, target, ids = form["text"], form["target"].strip(), {}
    try:
        await count_request(request)
        for emit in ("stablehlo", "asm", "bundle"):
            with closing(service.storage.spool()) as content:
                content.write(text.encode())
                intake = await read_text(
                    request, content, target=target, emit=emit, filename="playground"
                )
                ticket = await compiling.start(service, intake)
            ids[emit] = ticket.job_id
            # Most faults show as soon as the text is read, and should fail one job, not three.
            if emit == "stablehlo":
                project = intake.submission.project
                job = await service.await_job(
                    project, ticket.job_id, ticket.build_id, _READING_SECONDS
                )
                if job.status.error:
                    break
    except Fault as error:
        response = await asyncio.to_thread(_render, request, text, target, error.problem)
        response.status_code = error.problem.status
        return response
    return redirect(_PATH, target=target, **ids)


def _render(
    request: Request,
    text: str,
    target: str,
    failure: Problem | None = None,
    notes: Sequence[Diagnostic] = (),
    **results: Any,
) -> Response:
    errors = (failure.diagnostics or [Diagnostic(message=failure.detail)]) if failure else []
    diagnostics = list(dict.fromkeys([*errors, *notes]))
    lines = text.split("\n")
    by_line = defaultdict(list)
    for diagnostic in diagnostics:
        is_placed = 1 <= (diagnostic.line or 0) <= len(lines)
        by_line[diagnostic.line if is_placed else None].append(diagnostic)
    reach = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    near = sorted({line + step for line in by_line if line for step in reach})
    return render(
        request,
        "playground",
        None,
        text=text,
        target=target,
        tags=service_of(request).registry.page(None, _SUGGESTED_TAGS),
        has_failed=failure is not None,
        general=by_line[None],
        excerpt=[(n, lines[n - 1], by_line[n]) for n in near if 1 <= n <= len(lines)],
        **{"jobs": {}, "listings": {}} | results,
    )


def _listing(service: Service, job: Job) -> str | None:
    if job.result is None:
        return None
    file = job.result.files[0]
    if file.size > _SHOWN_BYTES:
        return f"This is {file.size:,} bytes long, which is too long to show. Download it."
    return _text(service, file.sha256) or "This is no longer stored. Compile again."


def _text(service: Service, sha256: str) -> str:
    with closing(service.storage.spool()) as content, suppress(BlobLost):
        service.storage.blobs.fetch(sha256, content)
        return content.read().decode(errors="replace")
    return ""
