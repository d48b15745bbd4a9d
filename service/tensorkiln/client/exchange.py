"""One request and its retries, as steps for a client to carry out."""

import hashlib
import math
import os
import random
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from tensorkiln import __version__
from tensorkiln.client.upload import Upload
from tensorkiln.errors import ArgumentError, IntegrityError, LimitError, UnreachableError, error_for
from tensorkiln.schema.problem import Problem

DEFAULT_URL = "http://127.0.0.1:8000"
_WORTH_RETRYING = (429, 502, 503, 504)
# Short enough for any proxy's idle time limit.
_LONG_POLL_SECONDS = 25
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    params: dict[str, Any] = field(default_factory=dict)
    json: Any = None
    upload: Upload | None = None
    waits: float = 0
    """Seconds for which the server was asked to hold the request."""
    is_download: bool = False
    is_repeatable: bool = True
    headers: dict[str, str] = field(default_factory=dict)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._at = time.monotonic() + (math.inf if seconds is None else seconds)

    @property
    def next_wait(self) -> float:
        return max(0, min(_LONG_POLL_SECONDS, self._at - time.monotonic()))


def escaped(segment: str) -> str:
    """Dots too, where they would be taken for a step up the path."""
    return quote(segment, safe="@") if segment.strip(".") else segment.replace(".", "%2E")


T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Reply = httpx.Response | httpx.RequestError
Steps = Generator[Call | float, Any, T]
"""Yields a call, and is sent its `Reply`; or yields seconds to sleep."""


@dataclass(frozen=True)
class Finished(Generic[T]):
    value: T


def advance(steps: Steps[T], reply: Reply | None) -> Call | float | Finished[T]:
    try:
        return steps.send(reply)
    except StopIteration as stop:
        return Finished(stop.value)


class Connection:
    """Where the server is, and how patient to be with it."""

    def __init__(self, url: str | None, token: str | None, timeout: float, retries: int) -> None:
        self.url = (url or os.environ.get("KILN_URL") or DEFAULT_URL).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise ArgumentError(f"the server's URL must start with http:// or https://: {self.url}")
        self.timeout, self.retries = timeout, retries
        self.headers = {"User-Agent": f"tensorkiln/{__version__}"}
        if token := (token or os.environ.get("KILN_TOKEN", "")).strip():
            if not (token.isascii() and token.isprintable()):
                raise ArgumentError("the token has characters that no token has")
            self.headers["Authorization"] = f"Bearer {token}"

    def arguments(self, call: Call) -> dict[str, Any]:
        """For httpx's `request`, but for the upload, which each client streams in its own way."""
        length = {"Content-Length": str(call.upload.size)} if call.upload else {}
        return {
            "method": call.method,
            "url": f"{self.url}{call.path}",
            "params": {name: value for name, value in call.params.items() if value is not None},
            "json": call.json,
            "headers": self.headers | call.headers | length,
            "timeout": httpx.Timeout(self.timeout, read=self.timeout + call.waits),
        }

    def send(self, call: Call) -> Steps[httpx.Response]:
        attempt, throttled = 0, 0.0
        while True:
            reply: Reply = yield call
            error, is_transient = self._judge(call, reply)
            if error is None:
                assert isinstance(reply, httpx.Response)
                return reply
            pause = self.pause(attempt, reply)
            # Being told to wait is no failure, so for a while it uses up no retry.
            if isinstance(error, LimitError) and self.retries and throttled + pause <= self.timeout:
                throttled += pause
            elif is_transient and attempt < self.retries:
                attempt += 1
            else:
                raise error
            yield pause

    def fetch(self, model: type[M], call: Call) -> Steps[M]:
        response = yield from self.send(call)
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise UnreachableError(f"what answers at {self.url} is not TensorKiln") from None

    def pause(self, attempt: int, reply: Reply) -> float:
        """Never less than `Retry-After`, up to a minute; and uneven, so that clients spread out."""
        asked = reply.headers.get("retry-after", "") if isinstance(reply, httpx.Response) else ""
        least = min(60, int(asked)) if asked.isdecimal() else 0
        backoff = min(8, 0.25 * 2.0**attempt) * random.uniform(0.75, 1.25)
        return max(backoff, least * random.uniform(1, 1.25))

    def unreachable(self, error: httpx.RequestError) -> UnreachableError:
        return UnreachableError(f"cannot reach {self.url}: {str(error) or type(error).__name__}")

    def _judge(self, call: Call, reply: Reply) -> tuple[Exception | None, bool]:
        """What is wrong with a reply, and whether asking again could mend it."""
        if isinstance(reply, httpx.RequestError):
            return self.unreachable(reply), call.is_repeatable or isinstance(reply, _NEVER_SENT)
        if not reply.is_success:
            problem = problem_of(reply)
            is_transient = problem.status in _WORTH_RETRYING and problem.code != "wait_timeout"
            return error_for(problem), is_transient
        if call.is_download:
            expected = reply.headers.get("etag", "").removeprefix("W/").strip('"')
            if hashlib.sha256(reply.content).hexdigest() != expected:
                return IntegrityError("the download does not match its digest"), True
        return None, False


def problem_of(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.content)
    except ValidationError:  # from a proxy, say
        status, title = response.status_code, response.reason_phrase
        detail = f"{response.url} answered {status} {title}"
        return Problem(title=title, status=status, code="http_error", detail=detail)
