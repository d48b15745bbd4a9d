"""Putting builds on DBOS's queues.

A queue entry only says "try this build". The build's own row decides whether it still needs doing,
so a spare entry is harmless. That is how a build is promoted, retried and cancelled.
"""

import secrets

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer

from tensorkiln.store.database import Database

APPLICATION = "tensorkiln"
# A constant: DBOS gives an entry only to workers of the version that it was queued for.
APPLICATION_VERSION = "1"
WORKFLOW = "build"


class Engine:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, build_id: str, queue: str, priority: int) -> None:
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": WORKFLOW,
                "workflow_id": f"{build_id}.{secrets.token_hex(4)}",
                "queue_name": queue,
                "app_version": APPLICATION_VERSION,
                "priority": 1000 - priority,  # DBOS runs the lowest first
            },
            build_id,
            queue,
        )

    def entries_held_by(self, worker: str) -> dict[str, str]:
        """From the id of each entry that a worker has taken and not finished to its build's."""
        held = self._client.list_workflows(
            status="PENDING", executor_id=worker, load_input=False, load_output=False
        )
        return {entry.workflow_id: entry.workflow_id.partition(".")[0] for entry in held}

    def drop(self, entries: list[str]) -> None:
        self._client.cancel_workflows(entries)
