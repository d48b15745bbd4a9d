"""Finding and reading tags."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from tensorkiln.api.console.pages import page_router, render
from tensorkiln.api.paging import NameCursor, NumberCursor, Search, paged
from tensorkiln.api.routes import tags as api
from tensorkiln.api.service import service_of
from tensorkiln.schema.documents import write_yaml
from tensorkiln.schema.problem import Problem
from tensorkiln.schema.tag import TagPlan
from tensorkiln.tags.differences import differences

router = page_router()
_TAGS_A_PAGE, _REVISIONS_A_PAGE = 200, 20


@router.get("/console/tags")
def list_tags(request: Request, search: Search = "", cursor: NameCursor = None) -> Response:
    found = service_of(request).registry.page(cursor, _TAGS_A_PAGE + 1, search)
    return render(request, "tags", search=search, **paged(found, _TAGS_A_PAGE, lambda t: t.name))


@router.get("/console/tag-export")
def export_tags(
    request: Request, format_: Annotated[Literal["json", "yaml"], Query(alias="format")] = "yaml"
) -> Response:
    return api.export_tags(request, format_)


@router.get("/console/tags/{name:path}")
def show_tag(request: Request, name: str, cursor: NumberCursor = None) -> Response:
    return tag_page(request, name, cursor=cursor)


def tag_page(
    request: Request,
    name: str,
    form: dict[str, str] | None = None,
    problem: Problem | None = None,
    plan: TagPlan | None = None,
    cursor: int | None = None,
) -> Response:
    """`form` is what an admin has typed and not yet stored."""
    registry = service_of(request).registry
    [latest] = registry.history(name, None, 1)
    tag = registry.get(name) if latest.config else latest
    found = registry.history(name, cursor, _REVISIONS_A_PAGE + 1)
    page = paged(found, _REVISIONS_A_PAGE, lambda each: each.revision)
    earlier = [*found[1:], None]
    stored = {
        "revision": str(tag.revision) if tag.config else "",
        "config": write_yaml(tag.config) if tag.config and not tag.alias else "",
        "alias": tag.alias or "",
        "deprecated": tag.deprecated or "",
    }
    return render(
        request,
        "tag",
        problem,
        tag=tag,
        aliases=registry.aliases_of(name),
        history=[
            (new, differences(old, new)) for new, old in zip(page["items"], earlier, strict=False)
        ],
        next_cursor=page["next_cursor"],
        form=stored if form is None else form,
        plan=plan,
    )
