"""Adding the console to the application."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from tensorkiln.api.console import access, jobs, overview, playground, signing_in, tag_edits, tags


def mount(app: FastAPI) -> None:
    for pages in (overview, signing_in, tags, tag_edits, playground, jobs, access):
        app.include_router(pages.router)
    app.mount("/console/static", StaticFiles(packages=[("tensorkiln.api.console", "static")]))
