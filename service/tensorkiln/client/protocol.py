"""Each operation of the SDK, as steps for a client to carry out."""

import base64
import warnings
from collections.abc import Mapping, Sequence
from typing import TypedDict
from urllib.parse import unquote

import httpx

from tensorkiln.artifact import Artifact
from tensorkiln.client.administration import Administration, Config, target_field
from tensorkiln.client.exchange import Call, Deadline, Steps, escaped
from tensorkiln.client.upload import FileLike, Sources, Upload, split_attachments, uploads_of
from tensorkiln.errors import (
    DeprecatedTagWarning,
    NotFoundError,
    ServerError,
    WaitTimeoutError,
    error_for,
)
from tensorkiln.schema.job import JobPage, JobStatus
from tensorkiln.schema.problem import fault

TargetLike = Config
"""Or a tag's name."""

_INLINE_BYTES = 1 << 16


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


class JobHandle:
    def __init__(self, status: JobStatus) -> None:
        self.id = status.id
        self.status = status
        """As last fetched."""

    @property
    def state(self) -> str:
        return self.status.state


class Protocol(Administration):
    def compile(
        self, sources: Sources, target: TargetLike, timeout: float | None, options: CompileOptions
    ) -> Steps[Artifact]:
        deadline = Deadline(timeout)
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
        return self._collect(job, Deadline(timeout))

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
            return _heeded((yield from self._connection.send(call)))
        except NotFoundError as error:
            if error.code != "unknown_source":
                raise
        for upload in [*uploads, *attached.values()]:
            if upload.size > _INLINE_BYTES:
                put = Call("PUT", f"/v1/sources/{upload.sha256}", upload=upload)
                yield from self._connection.send(put)
        return _heeded((yield from self._connection.send(call)))

    def _collect(self, job: JobHandle, deadline: Deadline) -> Steps[Artifact]:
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


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{escaped(job_id)}"


def _heeded(response: httpx.Response) -> httpx.Response:
    if warning := response.headers.get("x-kiln-warning"):
        warnings.warn(unquote(warning), DeprecatedTagWarning, stacklevel=1)
    return response


def _entry(upload: Upload) -> dict[str, str]:
    if upload.size > _INLINE_BYTES:
        return {"name": upload.name, "sha256": upload.sha256}
    return {"name": upload.name, "base64": base64.b64encode(b"".join(upload.chunks())).decode()}
