"""One request and its retries, as steps for a client to carry out."""

import math
import random
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from tensorkiln import __version__
from tensorkiln.client.download import Download
from tensorkiln.client.profiles import Endpoint
from tensorkiln.client.upload import Upload
from tensorkiln.errors import (
    ArgumentError,
    IntegrityError,
    KilnError,
    LimitError,
    UnreachableError,
    error_for,
)
from tensorkiln.schema.problem import Problem

_WORTH_RETRYING = (429, 502, 503, 504)
# These come after the server has itself waited, or tried again, for as long as is useful.
_SETTLED = ("wait_timeout", "no_capable_worker", "source_lost", "worker_lost")
# Short enough for any proxy's idle time limit.
_LONG_POLL_SECONDS = 25
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._at = time.monotonic() + (math.inf if seconds is None else seconds)

    @property
    def remaining(self) -> float:
        return max(0, self._at - time.monotonic())

    @property
    def next_wait(self) -> float:
        return min(_LONG_POLL_SECONDS, self.remaining)


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    params: dict[str, Any] = field(default_factory=dict)
    json: Any = None
    upload: Upload | None = None
    waits: float = 0
    """Seconds for which the server was asked to hold the request."""
    download: Download | None = None
    """Takes a successful reply's body."""
    is_repeatable: bool = True
    headers: dict[str, str] = field(default_factory=dict)
    job: str | None = None
    """The job that the caller is waiting for."""
    is_patient: bool = False
    """The server was up a moment ago, so an outage is worth sitting out."""
    deadline: Deadline = field(default_factory=lambda: Deadline(None))


def escaped(segment: str) -> str:
    """Dots too, where they would be taken for a step up the path."""
    return (
        quote(segment, safe="@", errors="replace")
        if segment.strip(".")
        else segment.replace(".", "%2E")
    )


T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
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

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int, reconnect: float) -> None:
        self.endpoint = endpoint
        self.timeout, self.retries, self.reconnect = timeout, retries, reconnect
        self._headers = {"User-Agent": f"tensorkiln/{__version__}"}
        if endpoint.token:
            self._headers["Authorization"] = f"Bearer {endpoint.token}"

    def open(self, kind: type[Http]) -> Http:
        context = self.endpoint.tls_context()
        user, password = self.endpoint.url.username, self.endpoint.url.password
        try:
            return kind(verify=context, auth=(user, password) if user or password else None)
        except (ValueError, ImportError, httpx.InvalidURL) as error:
            raise ArgumentError(f"cannot use the proxy that the variables name: {error}") from None

    def arguments(self, call: Call) -> dict[str, Any]:
        """For httpx's `stream`, but for the upload, which each client streams in its own way."""
        headers, body = self._headers | call.headers, {}
        if call.upload:
            headers["Content-Length"] = str(call.upload.size)
        elif call.json is not None:
            headers["Content-Type"], body = "application/json", {"content": _encoded(call.json)}
        if call.download:
            headers |= call.download.request_headers()
        return body | {
            "method": call.method,
            "url": f"{self.endpoint}{call.path}",
            "params": {name: value for name, value in call.params.items() if value is not None},
            "headers": headers,
            "timeout": httpx.Timeout(self.timeout, read=self.timeout + call.waits),
        }

    def send(self, call: Call) -> Steps[httpx.Response]:
        """A POST whose download is cut short is not repeated: only a GET can resume it."""
        attempts, furthest = Attempts(self, call), 0
        while True:
            reply: Reply = yield call
            if isinstance(reply, httpx.Response) and reply.is_success:
                if call.download and not call.download.job:
                    raise self.stranger()
                if not call.download or call.download.verify():
                    return reply
            elif call.download and call.download.is_begun:
                if call.method == "POST":
                    raise attempts.error_of(reply)
                if call.download.furthest > furthest:
                    attempts, furthest = Attempts(self, call), call.download.furthest
            yield attempts.pause_after(reply)

    def fetch(self, model: type[M], call: Call) -> Steps[M]:
        return self.parse(model, (yield from self.send(call)).content)

    def parse(self, model: type[M], content: bytes | str) -> M:
        try:
            return model.model_validate_json(content)
        except ValidationError:
            raise self.stranger() from None

    def stranger(self) -> UnreachableError:
        return UnreachableError(f"what answers at {self.endpoint} is not TensorKiln")


class Attempts:
    """Whether, and when, to repeat one call."""

    def __init__(self, connection: Connection, call: Call) -> None:
        self._connection, self._call = connection, call
        self._failures, self._throttled = 0, 0.0
        self._sent_at = time.monotonic()
        self._outage: Deadline | None = None

    def pause_after(self, reply: Reply) -> float:
        """Seconds until the next try. Raises, if there is to be none."""
        connection, error, pause = self._connection, self.error_of(reply), self._pause(reply)
        if not self._is_transient(reply) or not self._call.deadline.remaining:
            raise error
        if self._outage is None and self._shows_a_restart(reply):
            self._outage = Deadline(connection.reconnect)
        # Being told to wait is no failure, so for a while it uses up no retry.
        may_wait = connection.retries and self._throttled + pause <= connection.timeout
        if isinstance(error, LimitError) and may_wait:
            self._throttled += pause
        elif self._failures < connection.retries or (self._outage and self._outage.remaining):
            self._failures += 1
        else:
            raise error
        pause = min(pause, self._call.deadline.remaining)
        self._sent_at = time.monotonic() + pause
        return pause

    def error_of(self, reply: Reply) -> KilnError:
        job = self._call.job
        context = f", while waiting for job {job}" if job else ""
        if isinstance(reply, httpx.RequestError):
            cause = str(reply) or type(reply).__name__
            return UnreachableError(f"cannot reach {self._connection.endpoint}{context}: {cause}")
        if reply.is_success:
            return IntegrityError(f"the download does not match its digest{context}")
        problem = _problem_of(reply)
        if job and problem.status >= 500:
            problem = problem.model_copy(update={"job": job, "detail": problem.detail + context})
        return error_for(problem)

    def _is_transient(self, reply: Reply) -> bool:
        if isinstance(reply, httpx.RequestError):
            is_safe = self._call.is_repeatable or isinstance(reply, _NEVER_SENT)
            return is_safe and "CERTIFICATE_VERIFY_FAILED" not in str(reply)
        if reply.is_success:
            return True
        return reply.status_code in _WORTH_RETRYING and _problem_of(reply).code not in _SETTLED

    def _shows_a_restart(self, reply: Reply) -> bool:
        if isinstance(reply, httpx.Response) and reply.status_code < 500:
            return False
        if self._call.is_patient:
            return True
        if not self._call.waits or isinstance(reply, _NEVER_SENT):
            return False
        # The server held the request, and then it or the proxy before it let go.
        return isinstance(reply, httpx.RequestError) or time.monotonic() - self._sent_at > 1

    def _pause(self, reply: Reply) -> float:
        """Never less than `Retry-After`, up to a minute; and uneven, so that clients spread out."""
        asked = reply.headers.get("retry-after", "") if isinstance(reply, httpx.Response) else ""
        least = min(60, int(asked)) if asked.isdecimal() else 0
        backoff = 0.25 * 2.0 ** min(4, self._failures) * random.uniform(0.75, 1.25)
        return max(backoff, least * random.uniform(1, 1.25))


def _encoded(body: Any) -> bytes:
    try:
        return to_json(body, inf_nan_mode="strings", fallback=_plain)
    except ValueError as error:
        raise ArgumentError(f"cannot send this as JSON: {error}") from None


def _plain(value: Any) -> Any:
    """numpy's numbers and arrays, as Python's."""
    if not hasattr(value, "tolist"):
        raise ValueError(f"it holds a {type(value).__name__}")
    return value.tolist()


def _problem_of(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.content)
    except ValidationError:  # from a proxy, say
        status, title = response.status_code, response.reason_phrase
        detail = f"{response.url} answered {status} {title}"
        return Problem(title=title, status=status, code="http_error", detail=detail)
