"""The project's jobs."""

import asyncio
from typing import Annotated, get_args

from fastapi import Query, Request, Response

from tensorkiln.api.access import caller_of, count_request
from tensorkiln.api.console.pages import page_router, redirect, render
from tensorkiln.api.paging import paged
from tensorkiln.api.routes import jobs as api
from tensorkiln.api.service import service_of
from tensorkiln.jobs.ledger import JOB_ID
from tensorkiln.schema.job import JobStatus, State
from tensorkiln.schema.manifest import data_flows
from tensorkiln.store.tables import now

router = page_router()
_PAGE = 50


@router.get("/console/jobs")
def list_jobs(
    request: Request,
    state: State | None = None,
    cursor: Annotated[str | None, Query(pattern=f"^{JOB_ID.pattern}$")] = None,
) -> Response:
    found = service_of(request).ledger.page(caller_of(request).project, state, cursor, _PAGE + 1)
    page = paged(found, _PAGE, lambda job: job.id)
    return render(request, "jobs", state=state, states=get_args(State), **page)


@router.get("/console/jobs/{job_id}")
async def show_job(request: Request, job_id: str) -> Response:
    ledger = service_of(request).ledger
    job = await asyncio.to_thread(ledger.get, caller_of(request).project, job_id)
    events = [event for _, event in await asyncio.to_thread(ledger.events, job)]
    begun = [(e.text, e.at) for e in events if e.kind == "stage" or e.text == "queued"]
    ends = [*(at for _, at in begun[1:]), job.status.finished_at or now()]
    seconds: dict[str, float] = {}
    for (stage, start), end in zip(begun, ends, strict=False):
        seconds[stage] = seconds.get(stage, 0) + max(0, (end - start).total_seconds())
    log = "".join(event.as_log() for event in events)
    plan, stages = (job.result.plan, job.result.stages) if job.result else (None, [])
    drawn = {"plan": plan, "stages": stages, "flows": plan and data_flows(plan, stages)}
    seconds = _measured(job.status, seconds)
    return render(request, "job", None, job=job.status, seconds=seconds, log=log, **drawn)


def _measured(job: JobStatus, observed: dict[str, float]) -> dict[str, float]:
    """The compiler's own times, once there are some; until then, those between its events."""
    return {"queued": observed.get("queued", 0)} | job.seconds if job.seconds else observed


@router.post("/console/jobs/{job_id}/cancel")
async def cancel_job(request: Request, job_id: str) -> Response:
    return redirect(f"/console/jobs/{(await api.cancel_job(request, job_id)).id}")


@router.get("/console/jobs/{job_id}/artifacts/{name}")
async def download_artifact(request: Request, job_id: str, name: str) -> Response:
    await count_request(request)
    return await api.get_artifact(request, job_id, name)
