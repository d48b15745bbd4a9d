"""Each operation of the SDK, as steps for a client to carry out."""

import base64
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar
from urllib.parse import quote

import httpx

from tensorkiln.artifact import Artifact
from tensorkiln.client.exchange import Call, Connection, Steps
from tensorkiln.client.upload import FileLike, Sources, Upload, split_attachments, uploads_of
from tensorkiln.cpu import host_config
from tensorkiln.errors import NotFoundError, ServerError, WaitTimeoutError, error_for
from tensorkiln.schema.job import JobPage, JobStatus
from tensorkiln.schema.problem import fault
from tensorkiln.schema.tag import Tag, TagPage
from tensorkiln.schema.target import Target

T = TypeVar("T")
Config = Mapping[str, Any] | Target
TargetLike = str | Config

_INLINE_BYTES = 1 << 16
# Short enough for any proxy's idle time limit.
_LONG_POLL_SECONDS = 25


class CompileOptions(TypedDict, total=False):
    emit: str
    format: str
    filename: str
    entry: str
    shapes: Mapping[str, Sequence[int]] | Sequence[Sequence[int] | None] | str
    redefine: bool
    weights: FileLike
    inputs: FileLike
    optimize: str
    verify: bool
    priority: int
    toolchain: str


def target_field(target: TargetLike) -> str | dict[str, Any]:
    if isinstance(target, str):
        return host_config() if target == "host" else target
    return target.config if isinstance(target, Target) else dict(target)


class JobHandle:
    def __init__(self, status: JobStatus) -> None:
        self.id = status.id
        self.status = status
        """As last fetched."""

    @property
    def state(self) -> str:
        return self.status.state


class _Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._at = time.monotonic() + (math.inf if seconds is None else seconds)

    @property
    def next_wait(self) -> float:
        return max(0, min(_LONG_POLL_SECONDS, self._at - time.monotonic()))


class Protocol:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def compile(
        self, sources: Sources, target: TargetLike, timeout: float | None, options: CompileOptions
    ) -> Steps[Artifact]:
        deadline = _Deadline(timeout)
        emit = options.get("emit", "bundle")
        try:
            response = yield from self._post(
                "/v1/compile", sources, target, options, deadline.next_wait
            )
        except ServerError as error:
            if error.code != "wait_timeout" or not error.problem.job:
                raise
            job_id = error.problem.job
        else:
            job, cache = response.headers["x-kiln-job"], response.headers["x-kiln-cache"]
            return Artifact(response.content, emit, job, cache)
        status = yield from self.get_job(job_id)
        return (yield from self._collect(JobHandle(status), deadline))

    def submit(
        self, sources: Sources, target: TargetLike, options: CompileOptions
    ) -> Steps[JobStatus]:
        response = yield from self._post("/v1/jobs", sources, target, options, 0)
        return JobStatus.model_validate_json(response.content)

    def wait(self, job: JobHandle, timeout: float | None) -> Steps[Artifact]:
        return self._collect(job, _Deadline(timeout))

    def get_job(self, job_id: str, wait: float = 0) -> Steps[JobStatus]:
        call = Call("GET", job_path(job_id), {"wait": wait}, waits=wait)
        return self._connection.fetch(JobStatus, call)

    def list_jobs(self, state: str | None, limit: int) -> Steps[list[JobStatus]]:
        jobs: list[JobStatus] = []
        cursor = None
        while len(jobs) < limit:
            params = {"state": state, "cursor": cursor, "limit": min(500, limit - len(jobs))}
            page = yield from self._connection.fetch(JobPage, Call("GET", "/v1/jobs", params))
            jobs += page.items
            if not (cursor := page.next_cursor):
                break
        return jobs

    def cancel(self, job_id: str) -> Steps[JobStatus]:
        return self._connection.fetch(JobStatus, Call("POST", f"{job_path(job_id)}/cancel"))

    def log(self, job_id: str) -> Steps[str]:
        response = yield from self._connection.send(Call("GET", f"{job_path(job_id)}/log"))
        return response.text

    def register_tag(
        self, name: str, config: Config, override: bool, timeout: float | None
    ) -> Steps[Tag]:
        body = {"config": target_field(config)}
        return self._after_trials(
            lambda wait: self._connection.fetch(
                Tag, _tag_change("PUT", _tag_path(name), body, override, wait)
            ),
            _Deadline(timeout),
        )

    def import_tags(
        self, configs: Mapping[str, Config], override: bool, timeout: float | None
    ) -> Steps[TagPage]:
        body = {"tags": {name: target_field(config) for name, config in configs.items()}}
        return self._after_trials(
            lambda wait: self._connection.fetch(
                TagPage, _tag_change("POST", "/v1/tag-imports", body, override, wait)
            ),
            _Deadline(timeout),
        )

    def get_tag(self, name: str) -> Steps[Tag]:
        return self._connection.fetch(Tag, Call("GET", _tag_path(name)))

    def delete_tag(self, name: str) -> Steps[None]:
        yield from self._connection.send(Call("DELETE", _tag_path(name), is_repeatable=False))

    def list_tags(self) -> Steps[dict[str, Target]]:
        tags = yield from self._all_tags("/v1/tags", {})
        return {tag.name: tag.target for tag in tags}

    def tag_history(self, name: str) -> Steps[list[Tag]]:
        return self._all_tags("/v1/tag-revisions", {"name": name})

    def _all_tags(self, path: str, params: dict[str, Any]) -> Steps[list[Tag]]:
        tags: list[Tag] = []
        while True:
            page = yield from self._connection.fetch(TagPage, Call("GET", path, params))
            tags += page.items
            if not page.next_cursor:
                return tags
            params = params | {"cursor": page.next_cursor}

    def _post(
        self, path: str, sources: Sources, target: TargetLike, options: CompileOptions, wait: float
    ) -> Steps[httpx.Response]:
        """Name large sources by digest, and upload them only if the server lacks them."""
        uploads = uploads_of(sources)
        values, attached = split_attachments(options)
        body = {
            "sources": [_entry(upload) for upload in uploads],
            "target": target_field(target),
            "options": {"emit": "bundle", **values},
            **{part: _entry(upload) for part, upload in attached.items()},
        }
        call = Call("POST", path, {"wait": wait}, body, waits=wait, is_download=path != "/v1/jobs")
        try:
            return (yield from self._connection.send(call))
        except NotFoundError as error:
            if error.code != "unknown_source":
                raise
        for upload in [*uploads, *attached.values()]:
            if upload.size > _INLINE_BYTES:
                put = Call("PUT", f"/v1/sources/{upload.sha256}", upload=upload)
                yield from self._connection.send(put)
        return (yield from self._connection.send(call))

    def _collect(self, job: JobHandle, deadline: _Deadline) -> Steps[Artifact]:
        cache = job.status.cache
        while not job.status.done:
            job.status = yield from self.get_job(job.id, deadline.next_wait)
            if not job.status.done and not deadline.next_wait:
                raise WaitTimeoutError(f"job {job.id} is still {job.state}")
        if job.state == "cancelled":
            raise error_for(
                fault("job_cancelled", f"job {job.id} is cancelled", job=job.id).problem
            )
        if job.status.error:
            raise error_for(job.status.error)
        download = Call("GET", f"{job_path(job.id)}/artifacts/{job.status.emit}", is_download=True)
        response = yield from self._connection.send(download)
        return Artifact(response.content, job.status.emit, job.id, cache)

    def _after_trials(self, ask: Callable[[float], Steps[T]], deadline: _Deadline) -> Steps[T]:
        while True:
            try:
                return (yield from ask(deadline.next_wait))
            except ServerError as error:
                if error.code != "wait_timeout":
                    raise
                if not deadline.next_wait:
                    raise WaitTimeoutError(str(error)) from None
            yield 0.2


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{_escaped(job_id)}"


def _tag_path(name: str) -> str:
    return f"/v1/tags/{'/'.join(map(_escaped, name.split('/')))}"


def _escaped(segment: str) -> str:
    """Dots too, where they would be taken for a step up the path."""
    return quote(segment, safe="@") if segment.strip(".") else segment.replace(".", "%2E")


def _tag_change(method: str, path: str, body: Any, override: bool, wait: float) -> Call:
    params = {"override": override, "wait": wait}
    return Call(method, path, params, body, waits=wait, is_repeatable=override)


def _entry(upload: Upload) -> dict[str, str]:
    if upload.size > _INLINE_BYTES:
        return {"name": upload.name, "sha256": upload.sha256}
    return {"name": upload.name, "base64": base64.b64encode(b"".join(upload.chunks())).decode()}
