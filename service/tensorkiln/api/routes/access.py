"""Tokens, projects' limits and the audit log."""

import asyncio
import re

from fastapi import APIRouter, Depends, Request, Response

from tensorkiln.api.access import admin_of, require_admin
from tensorkiln.api.bodies import Body
from tensorkiln.api.openapi import json_body
from tensorkiln.api.paging import Limit, NameCursor, NumberCursor, paged
from tensorkiln.api.service import service_of
from tensorkiln.schema.access import (
    PROJECT_PATTERN,
    AuditPage,
    NewToken,
    Project,
    ProjectLimits,
    ProjectPage,
    TokenPage,
    TokenRequest,
)
from tensorkiln.schema.problem import fault

router = APIRouter(prefix="/v1", tags=["access"], dependencies=[Depends(require_admin)])


@router.get("/tokens")
def list_tokens(request: Request, cursor: NameCursor = None, limit: Limit = 500) -> TokenPage:
    """Every token, without its secret."""
    found = service_of(request).tokens.page(cursor, limit + 1)
    return TokenPage(**paged(found, limit, lambda token: token.id))


@router.post("/tokens", status_code=201, openapi_extra=json_body(TokenRequest))
async def create_token(request: Request, response: Response) -> NewToken:
    """Make a token. The first one closes an open server."""
    with Body(request) as body:
        asked = await body.document(TokenRequest)
    response.headers["Cache-Control"] = "no-store"
    return await issue(request, asked)


async def issue(request: Request, asked: TokenRequest) -> NewToken:
    service = service_of(request)
    token = await asyncio.to_thread(service.tokens.create, asked, admin_of(request).name)
    service.recent_tokens.clear()
    return token


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(request: Request, token_id: str) -> None:
    """Revoke a token, and with it the console sessions that it opened."""
    service = service_of(request)
    await asyncio.to_thread(service.tokens.revoke, token_id, admin_of(request).name)
    service.recent_tokens.clear()


@router.get("/projects")
def list_projects(request: Request, cursor: NameCursor = None, limit: Limit = 500) -> ProjectPage:
    """Every project that has a token or a limit."""
    found = service_of(request).projects.page(cursor, limit + 1)
    return ProjectPage(**paged(found, limit, lambda project: project.name))


@router.put("/projects/{name}", openapi_extra=json_body(ProjectLimits))
async def limit_project(request: Request, name: str) -> Project:
    """Replace a project's limits."""
    with Body(request) as body:
        return await set_limits(request, name, await body.document(ProjectLimits))


async def set_limits(request: Request, name: str, limits: ProjectLimits) -> Project:
    if not re.fullmatch(PROJECT_PATTERN, name):
        raise fault("invalid_request", "name: a project's is up to 64 letters, digits and '._-'")
    service, actor = service_of(request), admin_of(request).name
    project = await asyncio.to_thread(service.projects.set_limits, name, limits, actor)
    service.recent_limits.clear()
    return project


@router.get("/audit-events")
def list_audit_events(
    request: Request, cursor: NumberCursor = None, limit: Limit = 100
) -> AuditPage:
    """What admins have changed, newest first."""
    found = service_of(request).audit.page(cursor, limit + 1)
    return AuditPage(**paged(found, limit, lambda event: event.id))
