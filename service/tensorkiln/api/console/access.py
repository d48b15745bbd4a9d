"""Tokens, projects' limits and the audit log."""

import asyncio
from typing import Any

from fastapi import Request, Response

from tensorkiln.api.console import session
from tensorkiln.api.console.pages import form_of, page_router, redirect, render
from tensorkiln.api.paging import NumberCursor, paged
from tensorkiln.api.routes import access as api
from tensorkiln.api.service import service_of
from tensorkiln.schema.access import NewToken, ProjectLimits, TokenRequest
from tensorkiln.schema.problem import Fault, Problem, fault, validated

router = page_router(for_admins=True)
_PATH = "/console/tokens"
_EVENTS_A_PAGE = 100


@router.get(_PATH)
def list_tokens(request: Request) -> Response:
    return _page(request)


@router.post(_PATH)
async def create_token(request: Request) -> Response:
    try:
        asked = validated(TokenRequest, _filled(request, *TokenRequest.model_fields), "the token")
        if request.scope["is_open"] and asked.role != "admin":
            raise fault(
                "invalid_request", "role: the first token must be an admin's, or you are shut out"
            )
    except Fault as error:
        return await asyncio.to_thread(_page, request, error.problem)
    token = await api.issue(request, asked)
    if request.scope["is_open"]:  # no longer, so this browser needs a session from now on
        tokens = service_of(request).tokens
        session.replace_secret(request, await asyncio.to_thread(tokens.open_session, token))
        request.scope["is_open"] = False
    return await asyncio.to_thread(_page, request, None, token)


@router.post(_PATH + "/{token_id}/revoke")
async def revoke_token(request: Request, token_id: str) -> Response:
    await api.revoke_token(request, token_id)
    return redirect(_PATH)


@router.post("/console/limits")
async def limit_project(request: Request) -> Response:
    try:
        limits = validated(ProjectLimits, _filled(request, *ProjectLimits.model_fields), "limits")
        await api.set_limits(request, form_of(request)["limited"], limits)
    except Fault as error:
        return await asyncio.to_thread(_page, request, error.problem)
    return redirect(_PATH)


@router.get("/console/audit")
def list_audit_events(request: Request, cursor: NumberCursor = None) -> Response:
    found = service_of(request).audit.page(cursor, _EVENTS_A_PAGE + 1)
    return render(request, "audit", **paged(found, _EVENTS_A_PAGE, lambda event: event.id))


def _filled(request: Request, *names: str) -> dict[str, Any]:
    form = form_of(request)
    return {name: form[name].strip() for name in names if form[name].strip()}


def _page(
    request: Request, problem: Problem | None = None, new: NewToken | None = None
) -> Response:
    service = service_of(request)
    tokens = sorted(
        service.tokens.page(None, None),
        key=lambda t: (t.state == "active", t.created_at),
        reverse=True,
    )
    projects = service.projects.page(None, None)
    return render(
        request,
        "tokens",
        problem,
        tokens=tokens,
        new=new,
        projects=projects,
        settings=service.settings,
    )
