"""The console's cookie, and the proof that a form came from one of its own pages.

The cookie is a random secret, never a token. It signs a browser in once the database ties it to
a token, and either way each form must echo a digest of it, which no other site can learn.
"""

import hashlib
import re
import secrets
from urllib.parse import urlsplit

from fastapi import Request, Response

from tensorkiln.api.access import Caller, holder_of
from tensorkiln.api.service import service_of
from tensorkiln.schema.problem import fault

_COOKIE = "kiln_session"


def secret_of(request: Request) -> str:
    if "session_secret" not in request.scope:
        sent = request.cookies.get(_COOKIE, "")
        replace_secret(request, sent if re.fullmatch(r"[\w-]{43}", sent, re.ASCII) else None)
    secret: str = request.scope["session_secret"]
    return secret


def replace_secret(request: Request, secret: str | None = None) -> None:
    request.scope["session_secret"] = secret or secrets.token_urlsafe(32)


def send_cookie(request: Request, response: Response) -> None:
    """If it has changed. Lax, so that a link from elsewhere does not arrive signed out."""
    if secret_of(request) != request.cookies.get(_COOKIE):
        # Behind a proxy that ends TLS, the browser's Origin is what tells of it.
        is_secure = request.headers.get("origin", str(request.url)).startswith("https:")
        response.set_cookie(
            _COOKIE, secret_of(request), httponly=True, samesite="lax", secure=is_secure
        )


async def signed_in(request: Request) -> Caller | None:
    service = service_of(request)
    token = await service.recent_tokens.get(service.tokens.find_by_session, secret_of(request))
    return holder_of(token) if token and token.state == "active" else None


def form_proof(request: Request) -> str:
    return hashlib.sha256(f"form {secret_of(request)}".encode()).hexdigest()


def check_form_proof(request: Request, sent: str) -> None:
    # A sibling site, such as another port of this host, can plant a cookie and so know its digest.
    is_own = _is_same_origin(request)
    if not (is_own and secrets.compare_digest(sent.encode(), form_proof(request).encode())):
        raise fault("forbidden", "this form is stale or came from another site; reload its page")


def _is_same_origin(request: Request) -> bool:
    """Over plain HTTP a browser sends `Sec-Fetch-Site` only to loopback, but `Origin` anywhere."""
    if "sec-fetch-site" in request.headers:
        return request.headers["sec-fetch-site"] == "same-origin"
    if "origin" not in request.headers:
        return True
    try:
        origin = urlsplit(request.headers["origin"])
        host = urlsplit(f"//{request.headers.get('host', '')}")
        usual = {"http": 80, "https": 443}[origin.scheme]
        return (origin.hostname, origin.port or usual) == (host.hostname, host.port or usual)
    except (KeyError, ValueError):
        return False
