"""The tag registry."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tensorkiln.api.access import admin_of
from tensorkiln.api.bodies import Body
from tensorkiln.api.openapi import json_body
from tensorkiln.api.registration import register
from tensorkiln.api.service import service_of
from tensorkiln.schema.options import MAX_WAIT
from tensorkiln.schema.tag import Tag, TagFile, TagPage, TagRegistration
from tensorkiln.tags.names import check_name

router = APIRouter(prefix="/v1", tags=["tags"])
Limit = Annotated[int, Query(ge=1, le=1000)]
Wait = Annotated[float | None, Query(ge=0, le=MAX_WAIT)]


@router.get("/tags")
def list_tags(
    request: Request,
    cursor: Annotated[str | None, Query(pattern=r"^[!-~]+$")] = None,
    limit: Limit = 500,
) -> TagPage:
    """Every tag at its current revision, by name."""
    found = service_of(request).registry.page(cursor, limit + 1)
    return TagPage(
        items=found[:limit], next_cursor=found[limit - 1].name if found[limit:] else None
    )


@router.get("/tags/{name:path}")
def get_tag(request: Request, response: Response, name: str) -> Tag:
    """A tag's current revision or, as `name@3`, an earlier one."""
    return _with_etag(response, service_of(request).registry.resolve(name))


@router.put(
    "/tags/{name:path}",
    status_code=201,
    responses={200: {"model": Tag, "description": "An existing tag was overridden."}},
    openapi_extra=json_body(TagRegistration),
)
async def put_tag(
    request: Request, response: Response, name: str, override: bool = False, wait: Wait = None
) -> Tag:
    """Register a config, once a worker has compiled a trial program for it."""
    author = admin_of(request).name
    with Body(request) as body:
        config = (await body.json(TagRegistration)).config
    [(tag, is_new)] = await register(service_of(request), {name: config}, author, override, wait)
    response.status_code = 201 if is_new else 200
    return _with_etag(response, tag)


@router.delete("/tags/{name:path}", status_code=204)
async def delete_tag(request: Request, name: str) -> None:
    """Delete a tag. Its history stays, and pins to it keep working."""
    author, service = admin_of(request).name, service_of(request)
    check_name(name)
    await asyncio.to_thread(service.registry.delete, name, author)
    service.recent_tags.clear()


@router.get("/tag-revisions")
def list_tag_revisions(
    request: Request,
    name: str,
    cursor: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    limit: Limit = 500,
) -> TagPage:
    """A tag's history, newest first. A revision with no config is a deletion."""
    found = service_of(request).registry.history(name, cursor, limit + 1)
    next_cursor = str(found[limit - 1].revision) if found[limit:] else None
    return TagPage(items=found[:limit], next_cursor=next_cursor)


@router.post("/tag-imports", openapi_extra=json_body(TagFile))
async def import_tags(request: Request, override: bool = False, wait: Wait = None) -> TagPage:
    """Register many tags: all of them, or none."""
    author = admin_of(request).name
    with Body(request) as body:
        configs = (await body.json(TagFile)).tags
    stored = await register(service_of(request), configs, author, override, wait)
    return TagPage(items=[tag for tag, _ in stored])


def _with_etag(response: Response, tag: Tag) -> Tag:
    response.headers["ETag"] = f'"{tag.revision}"'
    return tag
