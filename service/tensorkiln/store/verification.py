"""Checking every blob against its digest, and the record of blobs against the store."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.pairing import require_own_store
from tensorkiln.store.sources import forget_source
from tensorkiln.store.storage import Storage
from tensorkiln.store.upkeep_tables import blobs

_DIGEST = re.compile("[0-9a-f]{64}")


@dataclass
class Findings:
    whole: int = 0
    adopted: int = 0
    """Whole, and missing from the record until now."""
    lost: list[str] = field(default_factory=list)
    """Missing or damaged, and now removed."""


def verify(storage: Storage) -> Findings:
    require_own_store(storage.database, storage.blobs.objects)
    recorded = {row.sha256: row for row in storage.database.read(blobs.select())}
    stored = {n: size for n, size in storage.blobs.objects.listing() if _DIGEST.fullmatch(n)}
    findings = Findings()
    with open(os.devnull, "wb") as nowhere:
        for sha256 in sorted(recorded.keys() | stored.keys()):
            try:
                storage.blobs.fetch(sha256, nowhere, is_use=False)
            except BlobLost:
                if sha256 not in recorded or _strike(storage, recorded[sha256]):
                    findings.lost.append(sha256)
                continue
            findings.whole += 1
            if sha256 not in recorded:
                storage.blobs.record(sha256, stored[sha256])
                findings.adopted += 1
    return findings


def _strike(storage: Storage, row: Any) -> bool:
    """False if a running service has evicted the blob, or stored it again, since `row` was read."""
    unchanged = blobs.delete().where(blobs.c.sha256 == row.sha256, blobs.c.used_at == row.used_at)
    with storage.database.write() as connection:
        if not connection.execute(unchanged).rowcount:
            return False
        forget_source(connection, row.sha256)
    return True
