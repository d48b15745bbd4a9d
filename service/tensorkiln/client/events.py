"""Reading a job's server-sent events, across dropped connections."""

from typing import Any

import httpx

from tensorkiln.client.exchange import Call, Connection, Reply, problem_of
from tensorkiln.client.protocol import job_path
from tensorkiln.errors import error_for
from tensorkiln.schema.job import LIVE_STATES, JobEvent


class EventReader:
    def __init__(self, connection: Connection, job_id: str) -> None:
        self._connection, self._job_id = connection, job_id
        self._last_id = self._pending_id = "0"
        self._failures = 0
        self.done = False

    def arguments(self) -> dict[str, Any]:
        """For httpx's `stream`: the events after the last one read."""
        call = Call("GET", f"{job_path(self._job_id)}/events", waits=10)
        arguments = self._connection.arguments(call)
        arguments["headers"]["Last-Event-ID"] = self._last_id
        return arguments

    def pause_after(self, reply: Reply) -> float:
        """Seconds until the next try after a failure. Raises, if there is to be none."""
        self._failures += 1
        is_last = self._failures > self._connection.retries
        if isinstance(reply, httpx.RequestError):
            if is_last:
                raise self._connection.unreachable(reply) from None
        elif is_last or reply.status_code != 429:
            raise error_for(problem_of(reply))
        return self._connection.pause(self._failures - 1, reply)

    def feed(self, line: str) -> JobEvent | None:
        self._failures = 0
        field, _, value = line.partition(": ")
        if field == "id":
            self._pending_id = value
        if field != "data":
            return None
        self._last_id = self._pending_id
        event = JobEvent.model_validate_json(value)
        self.done = event.kind == "state" and event.text not in LIVE_STATES
        return event
