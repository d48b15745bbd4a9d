"""The blocking client."""

import time
from collections.abc import Iterator, Mapping
from typing import Self, TypeVar, Unpack

import httpx

from tensorkiln.artifact import Artifact
from tensorkiln.client.events import EventReader
from tensorkiln.client.exchange import Call, Connection, Finished, Reply, Steps, advance
from tensorkiln.client.protocol import CompileOptions, Config, JobHandle, Protocol, TargetLike
from tensorkiln.client.upload import Sources
from tensorkiln.schema.job import JobEvent, JobStatus
from tensorkiln.schema.tag import Tag
from tensorkiln.schema.target import Target

T = TypeVar("T")


class Client:
    """Talks to one server. `url` and `token` default to `KILN_URL` and `KILN_TOKEN`.

    `timeout` bounds each network step, in seconds. A transient failure is tried again up to
    `retries` times, with growing pauses.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 4,
    ) -> None:
        self._connection = Connection(url, token, timeout, retries)
        self._protocol = Protocol(self._connection)
        self._http = httpx.Client()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def compile(
        self,
        source: Sources,
        target: TargetLike,
        *,
        timeout: float | None = None,
        **options: Unpack[CompileOptions],
    ) -> Artifact:
        """Compile a path, text or bytes for a tag, a config or "host", and wait for it."""
        return self._run(self._protocol.compile(source, target, timeout, options))

    def submit(
        self, source: Sources, target: TargetLike, **options: Unpack[CompileOptions]
    ) -> "Job":
        return Job(self, self._run(self._protocol.submit(source, target, options)))

    def get_job(self, job_id: str) -> "Job":
        return Job(self, self._run(self._protocol.get_job(job_id)))

    def list_jobs(self, *, state: str | None = None, limit: int = 50) -> list[JobStatus]:
        """Newest first."""
        return self._run(self._protocol.list_jobs(state, limit))

    def register_tag(
        self, name: str, config: Config, override: bool = False, *, timeout: float | None = None
    ) -> Target:
        """Store a config under a name, and return the validated target."""
        return self._run(self._protocol.register_tag(name, config, override, timeout)).target

    def import_tags(
        self, configs: Mapping[str, Config], override: bool = False, *, timeout: float | None = None
    ) -> list[Tag]:
        """Register all of the tags, or none."""
        return self._run(self._protocol.import_tags(configs, override, timeout)).items

    def list_tags(self) -> dict[str, Target]:
        return self._run(self._protocol.list_tags())

    def get_tag(self, name: str) -> Tag:
        return self._run(self._protocol.get_tag(name))

    def tag_history(self, name: str) -> list[Tag]:
        """Newest first."""
        return self._run(self._protocol.tag_history(name))

    def delete_tag(self, name: str) -> None:
        self._run(self._protocol.delete_tag(name))

    def _run(self, steps: Steps[T]) -> T:
        reply = None
        while True:
            step = advance(steps, reply)
            if isinstance(step, Finished):
                return step.value
            if isinstance(step, Call):
                reply = self._send(step)
            else:
                time.sleep(step)

    def _send(self, call: Call) -> Reply:
        content = call.upload.chunks() if call.upload else None
        try:
            return self._http.request(**self._connection.arguments(call), content=content)
        except httpx.RequestError as error:
            return error


class Job(JobHandle):
    """A submitted compile."""

    def __init__(self, client: Client, status: JobStatus) -> None:
        super().__init__(status)
        self._client, self._protocol = client, client._protocol

    def refresh(self) -> JobStatus:
        self.status = self._client._run(self._protocol.get_job(self.id))
        return self.status

    def wait(self, timeout: float | None = None) -> Artifact:
        """Return the artifact, or raise what `Client.compile` would."""
        return self._client._run(self._protocol.wait(self, timeout))

    def cancel(self) -> JobStatus:
        self.status = self._client._run(self._protocol.cancel(self.id))
        return self.status

    def log(self) -> str:
        return self._client._run(self._protocol.log(self.id))

    def events(self) -> Iterator[JobEvent]:
        """Every event so far, then each as it happens, up to the final state."""
        reader = EventReader(self._client._connection, self.id)
        while not reader.done:
            try:
                with self._client._http.stream(**reader.arguments()) as response:
                    if not response.is_success:
                        response.read()
                        raise reader.refusal(response)
                    yield from filter(None, map(reader.feed, response.iter_lines()))
            except httpx.RequestError as error:
                time.sleep(reader.pause_after(error))
