"""The path of a compile request: the cache first, then a job."""

import asyncio
from dataclasses import dataclass

from tensorkiln.api.downloads import Download, assemble
from tensorkiln.api.intake import Intake
from tensorkiln.api.service import Service
from tensorkiln.jobs.cache import Entry
from tensorkiln.jobs.submission import Submission, Ticket
from tensorkiln.schema.problem import fault
from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.spool import Spool


@dataclass(frozen=True)
class Hit:
    entry: Entry
    download: Download


async def look_up(service: Service, intake: Intake) -> Hit | None:
    """A cached result whose blobs are whole. An entry whose blobs are not is forgotten."""
    roster = await service.recent_workers.get(service.fleet.roster)
    key, builders = intake.submission.key, roster.builders_for(intake.submission.queue)
    entry = await service.recent_entries.get(service.cache.find, key, builders)
    if entry is None:
        return None
    try:
        download = await assemble(service.storage, intake.labels.emit, entry.result, intake.labels)
    except BlobLost:
        await asyncio.to_thread(service.cache.forget, key)
        service.recent_entries.clear()
        return None
    service.used_keys.add(key)
    service.metrics.hits.inc()
    return Hit(entry, download)


async def start(service: Service, intake: Intake) -> Ticket:
    """A job for the request, whether or not the cache holds its result."""
    hit = await look_up(service, intake)
    if hit is None:
        return await submit_miss(service, intake)
    hit.download.content.close()
    return await asyncio.to_thread(_name_hit, service, intake, hit)


def _name_hit(service: Service, intake: Intake, hit: Hit) -> Ticket:
    """The job that built it, unless that job's downloads would carry another request's names."""
    job_id, build_id = hit.entry.job_id, hit.entry.build_id
    if job_id and service.ledger.get(intake.submission.project, job_id).labels == intake.labels:
        return Ticket(job_id, build_id, "hit")
    return service.submitter.attach(intake.submission, build_id)


async def submit_miss(service: Service, intake: Intake) -> Ticket:
    ticket = await submit(service, intake.submission, intake.uploads)
    service.metrics.submissions.labels(ticket.cache).inc()
    return ticket


async def submit(service: Service, submission: Submission, uploads: list[Spool]) -> Ticket:
    builders = await _builders(service, submission)
    limits = await service.recent_limits.get(service.projects.limits, submission.project)
    max_queued = limits.max_queued_jobs if submission.labels else None

    def store_and_submit() -> Ticket:
        for upload in uploads:
            service.sources.put(submission.project, upload)
        return service.submitter.submit(submission, builders, max_queued)

    return await asyncio.to_thread(store_and_submit)


async def _builders(service: Service, submission: Submission) -> frozenset[str]:
    """Only for a miss: a hit needs no worker, whichever toolchain it pins."""
    roster = await service.recent_workers.get(service.fleet.roster)
    if submission.toolchain and submission.toolchain not in roster.toolchains:
        raise fault(
            "toolchain_unavailable",
            f"no worker has toolchain {submission.toolchain!r}; "
            f"they have {', '.join(sorted(roster.toolchains)) or 'none, as none is running'}",
        )
    return roster.builders_for(submission.queue)
