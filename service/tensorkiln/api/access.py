"""Who is calling, and whether they may."""

import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tensorkiln.api.problems import problem_response
from tensorkiln.api.service import service_of
from tensorkiln.schema.problem import Fault, fault
from tensorkiln.store.tokens import DEFAULT_PROJECT, Caller

_LOCAL = Caller("local", "admin", DEFAULT_PROJECT)
_FORWARDING = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


class AccessGate:
    """Stands before every route, so that a new one cannot be left open by mistake."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            try:
                scope["caller"] = await _identify(request)
            except Fault as error:
                return await problem_response(request, error.problem)(scope, receive, send)
        return await self._app(scope, receive, send)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def admin_of(request: Request) -> Caller:
    caller = caller_of(request)
    if caller.role != "admin":
        raise fault("forbidden", "this needs a token with the admin role")
    return caller


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


async def _identify(request: Request) -> Caller | None:
    service = service_of(request)
    is_api = request.scope["path"].startswith("/v1")
    if request.scope["path"] == "/healthz":  # it must answer while the database is away
        return None
    is_open = is_loopback(service.settings.host) and not await service.recent_tokens.get(
        service.tokens.any_exist
    )
    if is_open:
        _require_local(request)
        return _LOCAL
    if not is_api:
        return None
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise fault("unauthenticated", "this server needs a token, as 'Authorization: Bearer'")
    caller = await service.recent_tokens.get(service.tokens.holder, secret.strip())
    if caller is None:
        raise fault("unauthenticated", "this token is not valid")
    return caller


def _require_local(request: Request) -> None:
    """With no token, only this machine's own programs get in: not a web page, and not a proxy."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        is_local_host = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        is_local_host = False
    if not is_local_host:
        cause = "a foreign Host"
    elif origin is not None and origin != f"http://{host}":
        cause = "a foreign Origin"
    elif any(name in request.headers for name in _FORWARDING):
        cause = "forwarded requests"
    else:
        return
    raise fault("forbidden", f"until `kiln admin token create` is run, this server refuses {cause}")
