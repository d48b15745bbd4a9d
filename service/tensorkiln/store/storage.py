"""All that the processes of one service share."""

from tensorkiln.settings import Settings
from tensorkiln.store.blobs import Blobs
from tensorkiln.store.bus import open_bus
from tensorkiln.store.database import Database
from tensorkiln.store.migrate import migrate
from tensorkiln.store.pairing import pair
from tensorkiln.store.spool import Spool


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.scratch_dir = settings.scratch_dir
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch_dir.mkdir(exist_ok=True)
        self.database = Database(settings)
        migrate(self.database)
        self.blobs = Blobs(settings, self.database)
        self.bus = open_bus(self.database)

    def pair(self) -> None:
        """Raises unless the database and the blob store answer, and are or can become a pair."""
        pair(self.database, self.blobs.objects)

    def spool(self, limit: int | None = None) -> Spool:
        return Spool(self.scratch_dir, limit)
