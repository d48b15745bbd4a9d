"""The state of one API process."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from starlette.requests import HTTPConnection

from tensorkiln.api.memo import Memo
from tensorkiln.api.metrics import Metrics
from tensorkiln.api.rates import Rates
from tensorkiln.api.replays import Replays
from tensorkiln.api.threads import GENERAL_THREADS
from tensorkiln.api.waiting import Waiters
from tensorkiln.jobs import cache, fleet
from tensorkiln.jobs.builds import Builds, build_topic
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.ledger import Job, Ledger
from tensorkiln.jobs.submission import Submitter
from tensorkiln.jobs.upkeep import Upkeep
from tensorkiln.settings import Settings
from tensorkiln.store import projects, tokens
from tensorkiln.store.audit import Audit
from tensorkiln.store.sources import Sources
from tensorkiln.store.storage import Storage
from tensorkiln.tags import registry
from tensorkiln.tags.editing import Editor
from tensorkiln.tags.uses import Uses


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.storage = storage = Storage(settings)
        engine = Engine(storage.database)
        self.registry = registry.Registry(storage)
        self.editor = Editor(storage)
        self.uses = Uses(storage)
        self.tokens = tokens.Tokens(storage)
        self.projects = projects.Projects(storage, settings)
        self.rates = Rates()
        self.audit = Audit(storage)
        self.sources = Sources(storage)
        self.cache = cache.Cache(storage)
        self.builds = Builds(storage, engine)
        self.submitter = Submitter(storage, engine)
        self.ledger = Ledger(storage)
        self.fleet = fleet.Fleet(storage, engine, self.builds)
        self.metrics = Metrics(settings, storage, self.fleet)
        self.waiters = Waiters()
        self.recent_tags, self.recent_tokens, self.recent_workers = Memo(), Memo(), Memo()
        self.recent_limits = Memo()
        self.recent_entries = Memo(seconds=60)
        self.replays = Replays()
        self.used_keys: set[str] = set()
        self._memos = {
            registry.TOPIC: self.recent_tags,
            tokens.TOPIC: self.recent_tokens,
            projects.TOPIC: self.recent_limits,
            fleet.TOPIC: self.recent_workers,
            cache.TOPIC: self.recent_entries,
        }
        self._upkeep = Upkeep(settings, storage, engine, self.fleet)
        self.registry.seed()

    def wait_seconds(self, asked: float | None) -> float:
        """By default, enough for a compile to use its whole time limit after a short queue."""
        return self.settings.compile_timeout + 30 if asked is None else asked

    async def current_replays(self) -> Replays:
        """Checked against the database every few seconds, in case a wake-up was lost."""
        roster = await self.recent_workers.get(self.fleet.roster)
        edits = await self.recent_tags.get(self.registry.count_revisions)
        if self.replays.rest_on((edits, roster.builders)):
            self.recent_tags.clear()
        return self.replays

    async def await_job(self, project: str, job_id: str, build_id: str, seconds: float) -> Job:
        return await self.waiters.until(
            build_topic(build_id),
            seconds,
            lambda: self.ledger.get(project, job_id),
            lambda job: job.status.done,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def relay(topic: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._on_topic, topic)

        self.storage.bus.listen(relay)
        loop.set_default_executor(ThreadPoolExecutor(GENERAL_THREADS))
        with self._upkeep.running(
            self._write_used_keys, self.uses.write, self.builds.tallies.write
        ):
            yield

    def _on_topic(self, topic: str) -> None:
        if topic in self._memos:
            self._memos[topic].clear()
            self.replays.clear()
        self.waiters.wake(topic)

    def _write_used_keys(self) -> None:
        if keys := [self.used_keys.pop() for _ in range(len(self.used_keys))]:
            self.cache.mark_used(keys)


def service_of(request: HTTPConnection) -> Service:
    service: Service = request.app.state.service
    return service
