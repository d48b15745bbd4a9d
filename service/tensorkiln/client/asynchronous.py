"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Self, TypeVar, Unpack

import httpx

from tensorkiln.artifact import Artifact
from tensorkiln.client.events import EventReader
from tensorkiln.client.exchange import Call, Connection, Finished, Reply, Steps, advance
from tensorkiln.client.protocol import CompileOptions, Config, JobHandle, Protocol, TargetLike
from tensorkiln.client.upload import Sources, Upload
from tensorkiln.schema.job import JobEvent, JobStatus
from tensorkiln.schema.tag import Tag
from tensorkiln.schema.target import Target

T = TypeVar("T")


class AsyncClient:
    """`Client`, with every method a coroutine."""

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
        self._http = httpx.AsyncClient()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def compile(
        self,
        source: Sources,
        target: TargetLike,
        *,
        timeout: float | None = None,
        **options: Unpack[CompileOptions],
    ) -> Artifact:
        return await self._run(self._protocol.compile(source, target, timeout, options))

    async def submit(
        self, source: Sources, target: TargetLike, **options: Unpack[CompileOptions]
    ) -> "AsyncJob":
        return AsyncJob(self, await self._run(self._protocol.submit(source, target, options)))

    async def get_job(self, job_id: str) -> "AsyncJob":
        return AsyncJob(self, await self._run(self._protocol.get_job(job_id)))

    async def list_jobs(self, *, state: str | None = None, limit: int = 50) -> list[JobStatus]:
        return await self._run(self._protocol.list_jobs(state, limit))

    async def register_tag(
        self, name: str, config: Config, override: bool = False, *, timeout: float | None = None
    ) -> Target:
        return (
            await self._run(self._protocol.register_tag(name, config, override, timeout))
        ).target

    async def import_tags(
        self, configs: Mapping[str, Config], override: bool = False, *, timeout: float | None = None
    ) -> list[Tag]:
        return (await self._run(self._protocol.import_tags(configs, override, timeout))).items

    async def list_tags(self) -> dict[str, Target]:
        return await self._run(self._protocol.list_tags())

    async def get_tag(self, name: str) -> Tag:
        return await self._run(self._protocol.get_tag(name))

    async def tag_history(self, name: str) -> list[Tag]:
        return await self._run(self._protocol.tag_history(name))

    async def delete_tag(self, name: str) -> None:
        await self._run(self._protocol.delete_tag(name))

    async def _run(self, steps: Steps[T]) -> T:
        reply = None
        while True:
            # In a thread, because a step may hash a large file.
            step = await asyncio.to_thread(advance, steps, reply)
            if isinstance(step, Finished):
                return step.value
            if isinstance(step, Call):
                reply = await self._send(step)
            else:
                await asyncio.sleep(step)

    async def _send(self, call: Call) -> Reply:
        content = _chunks(call.upload) if call.upload else None
        try:
            return await self._http.request(**self._connection.arguments(call), content=content)
        except httpx.RequestError as error:
            return error


class AsyncJob(JobHandle):
    """A submitted compile."""

    def __init__(self, client: AsyncClient, status: JobStatus) -> None:
        super().__init__(status)
        self._client, self._protocol = client, client._protocol

    async def refresh(self) -> JobStatus:
        self.status = await self._client._run(self._protocol.get_job(self.id))
        return self.status

    async def wait(self, timeout: float | None = None) -> Artifact:
        return await self._client._run(self._protocol.wait(self, timeout))

    async def cancel(self) -> JobStatus:
        self.status = await self._client._run(self._protocol.cancel(self.id))
        return self.status

    async def log(self) -> str:
        return await self._client._run(self._protocol.log(self.id))

    async def events(self) -> AsyncIterator[JobEvent]:
        reader = EventReader(self._client._connection, self.id)
        while not reader.done:
            try:
                async with self._client._http.stream(**reader.arguments()) as response:
                    if not response.is_success:
                        await response.aread()
                        raise reader.refusal(response)
                    async for line in response.aiter_lines():
                        if event := reader.feed(line):
                            yield event
            except httpx.RequestError as error:
                await asyncio.sleep(reader.pause_after(error))


async def _chunks(upload: Upload) -> AsyncIterator[bytes]:
    chunks = upload.chunks()
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk
