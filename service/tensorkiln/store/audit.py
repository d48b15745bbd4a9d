"""Who changed what. An event is written in the transaction of the change that it tells of."""

from typing import Any

import sqlalchemy as sa

from tensorkiln.schema.access import AuditEvent
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import audit_events, now


def record(connection: sa.Connection, actor: str, action: str, subject: str, **detail: Any) -> None:
    detail = {key: value for key, value in detail.items() if value is not None}
    event = {"at": now(), "actor": actor, "action": action, "subject": subject, "detail": detail}
    connection.execute(audit_events.insert(), event)


class Audit:
    def __init__(self, storage: Storage) -> None:
        self._database = storage.database

    def page(self, before: int | None, limit: int) -> list[AuditEvent]:
        """Newest first."""
        query = audit_events.select().order_by(audit_events.c.id.desc()).limit(limit)
        rows = self._database.read(query.where(audit_events.c.id < before) if before else query)
        return [AuditEvent(**row._mapping) for row in rows]
