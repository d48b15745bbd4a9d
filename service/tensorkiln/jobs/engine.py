"""DBOS's queues, which hand free slots their work.

An entry only says "this queue has a build waiting". The worker that takes it chooses the build, and
the build's own row decides whether it still needs doing. So a spare entry is harmless, and a lost
one is made up for by adding another.
"""

import secrets

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer

from tensorkiln.store.database import Database

APPLICATION = "tensorkiln"
# A constant: DBOS gives an entry only to workers of the version that it was queued for.
APPLICATION_VERSION = "1"
WORKFLOW = "build"
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Engine:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, cause: str, queue: str) -> None:
        """`cause`, usually a build's id, only names the entry."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": WORKFLOW,
                "workflow_id": f"{cause}.{secrets.token_hex(8)}",
                "queue_name": queue,
                "app_version": APPLICATION_VERSION,
            },
            cause,
            queue,
        )

    def count_waiting(self, queue: str, up_to: int) -> int:
        return len(self._entries("ENQUEUED", up_to, queue=queue))

    def drop_held_by(self, worker: str) -> None:
        if held := self._entries("PENDING", None, worker=worker):
            self._client.cancel_workflows(held)

    def remove_finished(self) -> None:
        while finished := self._entries(_FINISHED, 500):
            self._client.delete_workflows(finished)

    def _entries(
        self,
        status: str | list[str],
        limit: int | None,
        queue: str | None = None,
        worker: str | None = None,
    ) -> list[str]:
        found = self._client.list_workflows(
            status=status,
            queue_name=queue,
            executor_id=worker,
            limit=limit,
            load_input=False,
            load_output=False,
        )
        return [entry.workflow_id for entry in found]
