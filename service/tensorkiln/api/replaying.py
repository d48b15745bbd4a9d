"""The shortest path of a cache hit: past the access gate, and short of the router."""

import hashlib

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tensorkiln.api.access import caller_of
from tensorkiln.api.bodies import Body
from tensorkiln.api.problems import as_fault, problem_response
from tensorkiln.api.service import service_of
from tensorkiln.schema.problem import Fault


class ReplayGate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", "/v1/compile"):
            return await self._app(scope, receive, send)
        with Body(request := Request(scope, receive)) as body:
            try:
                reply = await _replayed(request, body)
            except (Fault, ClientDisconnect) as error:
                reply = problem_response(request, as_fault(request, error).problem)
            return await (reply or self._app)(scope, receive, send)


def body_of(request: Request) -> Body:
    """The gate's, which may have been received already."""
    body: Body = request.scope["body"]
    return body


def replay_later(request: Request, reply: Response) -> None:
    if "asked" in request.scope:
        asked, generation = request.scope["asked"]
        service_of(request).replays.keep(asked, generation, reply)


async def _replayed(request: Request, body: Body) -> Response | None:
    service, scope = service_of(request), request.scope
    scope["body"] = body
    if not (digest := await body.digest_if_small()):
        return None
    # A digest, so that what is kept does not grow with the headers.
    named = (caller_of(request).project, scope["query_string"], request.headers.get("content-type"))
    asked = hashlib.sha256(repr((named, digest)).encode()).digest()
    replays = await service.current_replays()
    if reply := replays.find(asked):
        service.metrics.hits.inc()
    scope["asked"] = asked, replays.generation
    return reply
