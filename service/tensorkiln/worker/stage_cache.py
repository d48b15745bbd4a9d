"""The stages of a composite's builds, each cached on its own."""

from pathlib import Path

from tensorkiln.jobs.cache import Cache
from tensorkiln.jobs.keys import STAGE_PREFIX, builder_of, request_key
from tensorkiln.schema.build import BuildResult, BuildSpec
from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.storage import Storage


class StageCache:
    def __init__(self, storage: Storage, project: str) -> None:
        self._cache, self._blobs, self._project = Cache(storage), storage.blobs, project

    def fetch(self, spec: BuildSpec, folder: Path) -> BuildResult | None:
        """Leave a cached result's files in `folder`."""
        key, builder = self._key(spec), builder_of(spec.target)
        entry = self._cache.find(key, frozenset([builder]))
        if entry is None:
            return None
        try:
            for built in entry.result.files:
                with (folder / Path(built.name).name).open("wb") as file:
                    self._blobs.fetch(built.sha256, file)
        except BlobLost:
            return None
        return entry.result.model_copy(update={"is_equivalent": True})

    def add(self, spec: BuildSpec, result: BuildResult) -> None:
        """The result's blobs must be stored already."""
        self._cache.add(self._project, [self._key(spec)], builder_of(spec.target), spec, result)

    def _key(self, spec: BuildSpec) -> str:
        # Apart from requests' keys, since a hit names a job and a stage has none.
        return STAGE_PREFIX + request_key(self._project, spec)
