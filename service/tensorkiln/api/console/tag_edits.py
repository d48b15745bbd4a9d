"""Changing tags. Any form can be previewed, and what is hard to undo must be."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from fastapi import Request, Response

from tensorkiln.api import registration
from tensorkiln.api.access import admin_of
from tensorkiln.api.bodies import parse_document
from tensorkiln.api.console.markup import tag_path
from tensorkiln.api.console.pages import form_of, page_router, redirect, render
from tensorkiln.api.console.tags import tag_page
from tensorkiln.api.service import service_of
from tensorkiln.schema.documents import read_document
from tensorkiln.schema.problem import Fault, Problem, validated
from tensorkiln.schema.tag import TagFile, TagPlan, TagRegistration
from tensorkiln.tags.editing import Edit

router = page_router(for_admins=True)
_TRIAL_SECONDS = 60
_Page = Callable[[Problem | None, TagPlan | None], Response]


@router.get("/console/new-tag")
async def start_tag(request: Request) -> Response:
    return render(request, "new_tag", form=defaultdict(str), plan=None)


@router.post("/console/new-tag")
async def create_tag(request: Request) -> Response:
    form = form_of(request)
    name = form["name"].strip()
    return await _submit(
        request,
        lambda: [Edit("register", name, _definition(form), override=False)],
        lambda problem, plan: render(request, "new_tag", problem, form=form, plan=plan),
        tag_path(name),
    )


@router.post("/console/tags/{name:path}")
async def edit_tag(request: Request, name: str) -> Response:
    form = form_of(request)
    return await _submit(
        request,
        lambda: [Edit("register", name, _definition(form), False, form["revision"] or None)],
        lambda problem, plan: tag_page(request, name, form, problem, plan),
        tag_path(name),
    )


@router.post("/console/tag-reversal")
async def roll_back_or_delete_tag(request: Request) -> Response:
    form, registry = form_of(request), service_of(request).registry
    name, seen = form["name"], form["revision"] or None

    def edits() -> list[Edit]:
        if not form["restore"]:
            return [Edit("delete", name, None, if_match=seen)]
        return [Edit.restoring(registry.get(f"{name}@{form['restore']}"), "rollback", seen)]

    return await _submit(
        request,
        edits,
        lambda problem, plan: render(request, "tag_reversal", problem, form=form, plan=plan),
        tag_path(name),
    )


@router.get("/console/tag-import")
async def start_import(request: Request) -> Response:
    return render(request, "tag_import", form=defaultdict(str), plan=None)


@router.post("/console/tag-import")
async def import_tags(request: Request) -> Response:
    form = form_of(request)

    def edits() -> list[Edit]:
        return Edit.importing(parse_document(form["file"], TagFile, "file"), bool(form["override"]))

    return await _submit(
        request,
        edits,
        lambda problem, plan: render(request, "tag_import", problem, form=form, plan=plan),
        "/console/tags",
    )


def _definition(form: dict[str, str]) -> TagRegistration:
    """Read as YAML, a target string is itself."""
    fields = {name: form[name].strip() or None for name in ("alias", "deprecated")}
    config = None if fields["alias"] else read_document(form["config"], "config")
    return validated(TagRegistration, fields | {"config": config}, "the tag")


async def _submit(
    request: Request, edits: Callable[[], list[Edit]], page: _Page, afterwards: str
) -> Response:
    service, admin = service_of(request), admin_of(request)
    try:
        asked = await asyncio.to_thread(edits)
        if form_of(request)["step"] == "save":
            await registration.apply(service, asked, admin, _TRIAL_SECONDS)
            return redirect(afterwards)
        plan = await registration.plan(service, asked, admin, _TRIAL_SECONDS)
    except Fault as error:
        return await asyncio.to_thread(page, error.problem, None)
    return await asyncio.to_thread(page, None, plan)
