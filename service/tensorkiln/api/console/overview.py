"""The first page: queue, hit rate, storage and workers."""

from fastapi import Request, Response

from tensorkiln.api.access import caller_of
from tensorkiln.api.console.pages import page_router, redirect, render
from tensorkiln.api.service import service_of
from tensorkiln.jobs.fleet import SILENCE
from tensorkiln.store.tables import now
from tensorkiln.store.workers import workers_seen_since

router = page_router()


@router.get("/")
def show_overview(request: Request) -> Response:
    service, caller = service_of(request), caller_of(request)
    if caller.role != "admin":  # these figures span every project
        return redirect("/console/playground")
    files, size = service.storage.blobs.usage()
    met = {
        sample.labels["cache"]: int(sample.value)
        for metric in service.metrics.submissions.collect()
        for sample in metric.samples
        if sample.name.endswith("_total")
    }
    return render(
        request,
        "overview",
        builds=service.fleet.count_builds(),
        met=met,
        storage={"files": files, "size": size, "cap": service.settings.max_storage_bytes},
        workers=workers_seen_since(service.storage.database, now() - SILENCE),
        jobs=service.ledger.page(caller.project, None, None, 6),
        events=service.audit.page(None, 5),
    )
