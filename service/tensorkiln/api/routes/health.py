"""Probes and metrics."""

import logging

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from tensorkiln.api.service import service_of
from tensorkiln.schema.problem import fault
from tensorkiln.store.outage import cause_of

router = APIRouter(tags=["operations"], default_response_class=PlainTextResponse)
log = logging.getLogger(__name__)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def check_health() -> str:
    """200 while the process runs."""
    return "ok\n"


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def check_readiness(request: Request) -> str:
    """200 once the database and blobs answer and, unless this is an API alone, a worker is up."""
    service = service_of(request)
    try:
        slots = service.fleet.roster().slots
        service.storage.pair()
    except Exception as error:
        log.warning("not ready: %s", cause_of(error))
        raise fault("not_ready", "the database or the blob store does not answer") from None
    if service.settings.workers and not slots:
        raise fault("not_ready", "the worker is starting")
    return "ready\n"


@router.get("/metrics")
def get_metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics."""
    return PlainTextResponse(service_of(request).metrics.render(), media_type=CONTENT_TYPE_LATEST)
