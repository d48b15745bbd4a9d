"""Access tokens. Only their digests are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import now, tokens

Role = Literal["admin", "compile"]
DEFAULT_PROJECT = "default"
TOPIC = "tokens"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    project: str


class Tokens:
    def __init__(self, storage: Storage) -> None:
        self._database, self._bus = storage.database, storage.bus

    def create(self, role: Role, project: str) -> str:
        secret = f"kiln_{secrets.token_urlsafe(32)}"
        with self._database.write() as connection:
            connection.execute(
                tokens.insert().values(
                    id=secrets.token_hex(6),
                    secret_sha256=_digest(secret),
                    role=role,
                    project=project,
                    created_at=now(),
                )
            )
        self._bus.publish(TOPIC)
        return secret

    def any_exist(self) -> bool:
        return bool(self._database.read(sa.select(tokens.c.id).limit(1)))

    def holder(self, secret: str) -> Caller | None:
        rows = self._database.read(tokens.select().where(tokens.c.secret_sha256 == _digest(secret)))
        return Caller(f"token {rows[0].id}", rows[0].role, rows[0].project) if rows else None


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
