"""Trading a token for a session, and ending it."""

import asyncio
import re

from fastapi import Request, Response

from tensorkiln.api.access import holder_of
from tensorkiln.api.console import session
from tensorkiln.api.console.pages import SIGN_IN, form_of, page_router, redirect, render
from tensorkiln.api.service import service_of
from tensorkiln.schema.problem import Fault

router = page_router()


@router.get(SIGN_IN)
async def ask_for_token(request: Request, next: str = "/") -> Response:
    return redirect("/") if request.scope["caller"] else render(request, "sign_in", next=next)


@router.post(SIGN_IN)
async def sign_in(request: Request) -> Response:
    tokens, form = service_of(request).tokens, form_of(request)
    token = await asyncio.to_thread(tokens.find, form["token"].strip())
    try:
        holder_of(token)
    except Fault as error:
        return render(request, "sign_in", error.problem, next=form["next"])
    assert token is not None
    # A new secret, so that one planted in the browser beforehand signs nobody in.
    session.replace_secret(request, await asyncio.to_thread(tokens.open_session, token))
    return redirect(form["next"] if re.fullmatch(r"/console/[!-~]*", form["next"]) else "/")


@router.post("/console/sign-out")
async def sign_out(request: Request) -> Response:
    service = service_of(request)
    await asyncio.to_thread(service.tokens.close_session, session.secret_of(request))
    service.recent_tokens.clear()
    session.replace_secret(request)
    return redirect(SIGN_IN)
