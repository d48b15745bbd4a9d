"""Reading a job's server-sent events, across dropped connections."""

from typing import Any

import httpx

from tensorkiln.client.exchange import Attempts, Call, Connection, Reply
from tensorkiln.client.protocol import job_path
from tensorkiln.schema.job import LIVE_STATES, JobEvent


class EventReader:
    def __init__(self, connection: Connection, job_id: str) -> None:
        self._connection = connection
        self._call = Call(
            "GET", f"{job_path(job_id)}/events", waits=10, job=job_id, is_patient=True
        )
        self._attempts = Attempts(connection, self._call)
        self._last_id = self._pending_id = "0"
        self.done = False

    def arguments(self) -> dict[str, Any]:
        """For httpx's `stream`: the events after the last one read."""
        arguments = self._connection.arguments(self._call)
        arguments["headers"]["Last-Event-ID"] = self._last_id
        return arguments

    def accepts(self, response: httpx.Response) -> bool:
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        if response.is_success and not is_stream:
            raise self._connection.stranger()
        return response.is_success

    def pause_after(self, reply: Reply) -> float:
        return self._attempts.pause_after(reply)

    def feed(self, line: str) -> JobEvent | None:
        self._attempts = Attempts(self._connection, self._call)
        field, _, value = line.partition(": ")
        if field == "id":
            self._pending_id = value
        if field != "data":
            return None
        self._last_id = self._pending_id
        event = self._connection.parse(JobEvent, value)
        self.done = event.kind == "state" and event.text not in LIVE_STATES
        return event
