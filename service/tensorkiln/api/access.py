"""Who is calling, and whether they may."""

import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tensorkiln.api.problems import problem_response
from tensorkiln.api.service import service_of
from tensorkiln.schema.access import DEFAULT_PROJECT, Role, Token
from tensorkiln.schema.problem import Fault, fault


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    project: str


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
                if _is_counted(request):
                    await count_request(request)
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


async def require_admin(request: Request) -> None:
    """As a router's dependency, this refuses before any of a request is validated."""
    admin_of(request)


def holder_of(token: Token | None) -> Caller:
    if token is None:
        raise fault("unauthenticated", "this token is not valid")
    if (state := token.state) != "active":
        raise fault("unauthenticated", f"this token is not valid: it is {state}")
    name = f"{token.name} (token {token.id})" if token.name else f"token {token.id}"
    return Caller(name, token.role, token.project)


async def count_request(request: Request) -> None:
    """Refuse a request that is over its project's rate."""
    service, project = service_of(request), caller_of(request).project
    limits = await service.recent_limits.get(service.projects.limits, project)
    if limits.requests_per_second:
        service.rates.admit(project, limits.requests_per_second)


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_counted(request: Request) -> bool:
    """No limit may keep an admin from raising it, or from revoking the token that uses it up."""
    path = request.scope["path"]
    is_remedy = path.startswith(("/v1/projects", "/v1/tokens"))
    return path.startswith("/v1") and not (is_remedy and caller_of(request).role == "admin")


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
    return holder_of(await service.recent_tokens.get(service.tokens.find, secret.strip()))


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
    # No real path: whoever is refused here may be a stranger's web page.
    command = "kiln admin token create --role admin --data-dir ITS_DATA_DIR"
    raise fault("forbidden", f"this server refuses {cause} until it has a token: {command}")
