"""What every page goes through: signing in, the form check, headers, and errors as pages."""

from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute

from tensorkiln.api.access import require_admin
from tensorkiln.api.bodies import Body
from tensorkiln.api.console import session
from tensorkiln.api.console.markup import TEMPLATES, link
from tensorkiln.api.problems import as_fault
from tensorkiln.schema.problem import Fault, Problem, fault

SIGN_IN = "/console/sign-in"
MAX_FORM_BYTES = 8 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _Page(APIRoute):
    def get_route_handler(self) -> _Handler:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await _admit(request) or await handle(request)
            except (Fault, RequestValidationError) as error:
                response = render(request, "refusal", problem=as_fault(request, error).problem)
            session.send_cookie(request, response)
            response.headers.update(_HEADERS)
            return response

        return guarded


def page_router(*, for_admins: bool = False) -> APIRouter:
    dependencies = [Depends(require_admin)] if for_admins else []
    return APIRouter(route_class=_Page, include_in_schema=False, dependencies=dependencies)


def render(request: Request, page: str, problem: Problem | None = None, **values: Any) -> Response:
    """With a problem, the page shows it and has its status."""
    html = TEMPLATES.get_template(f"{page}.html").render(
        caller_=request.scope["caller"],
        is_open=request.scope.get("is_open", False),
        proof=session.form_proof(request),
        problem=problem,
        **values,
    )
    headers = {"Retry-After": str(problem.retry_after)} if problem and problem.retry_after else {}
    return HTMLResponse(html, problem.status if problem else 200, headers)


def redirect(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


def form_of(request: Request) -> dict[str, str]:
    """The fields of a form that has passed its check. One that was not sent is empty."""
    form: dict[str, str] = request.scope["form"]
    return form


async def _admit(request: Request) -> Response | None:
    """None if the route may answer. On an open server, the gate has named the caller already."""
    is_open = request.scope["is_open"] = request.scope["caller"] is not None
    if not is_open:
        request.scope["caller"] = await session.signed_in(request)
    is_signing_in = request.scope["path"] == SIGN_IN
    if request.scope["caller"] is None and not is_signing_in:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return redirect(SIGN_IN, next=wanted if request.method == "GET" else None)
    if request.method == "POST":
        request.scope["form"] = await _read_form(request)
        session.check_form_proof(request, form_of(request)["proof"])
    return None


async def _read_form(request: Request) -> dict[str, str]:
    with Body(request) as body:
        content = await body.raw(MAX_FORM_BYTES if request.scope["caller"] else 4096)
        try:
            fields = parse_qsl(content.read().decode(), max_num_fields=32)
        except ValueError:
            raise fault("malformed_body", "this is not one of the console's forms") from None
    # Browsers send every line end as CRLF, whatever was pasted.
    return defaultdict(str, {name: value.replace("\r\n", "\n") for name, value in fields})
