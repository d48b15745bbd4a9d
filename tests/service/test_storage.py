"""Eviction, retention, pins, verification and backups."""

import io

import pytest

from tensorkiln.errors import ArgumentError
from tensorkiln.jobs.eviction import Eviction
from tensorkiln.jobs.pins import Pins
from tensorkiln.jobs.retention import Retention
from tensorkiln.store.backup import back_up, restore
from tensorkiln.store.database import Database
from tensorkiln.store.migrate import migrate
from tensorkiln.store.tables import builds, now, sources
from tensorkiln.store.upkeep_tables import blobs, metadata
from tensorkiln.store.verification import verify
from tests.support.bookkeeping import BLOB_BYTES, QUEUE, Books, new_settings


@pytest.fixture
def books(tmp_path):
    return Books(new_settings(tmp_path / "data"))


def evict(books, keeping):
    settings = books.settings.model_copy(update={"max_storage_bytes": keeping * BLOB_BYTES})
    return Eviction(settings, books.storage).run()


def test_the_least_recently_used_go_first_and_no_more_than_needed(books):
    first, _, _, fourth = (books.new_blob() for _ in range(4))
    books.storage.blobs.fetch(first, io.BytesIO())
    books.storage.blobs.write_uses()
    books.let_pass(hours=1)
    assert evict(books, keeping=2).blobs == 2
    assert books.stored() == {first, fourth}
    assert books.storage.blobs.usage() == (2, 2 * BLOB_BYTES)


def test_what_is_live_pinned_or_lately_promised_outlasts_any_cap(books):
    pinned, *of_pinned = books.finished_job()
    Pins(books.storage).add(pinned, "test")
    books.finished_job()
    books.submit()
    running = books.builds.claim(QUEUE, "w").spec.sources[0].sha256
    promised = books.new_blob()
    books.let_pass(hours=1)
    assert books.storage.blobs.has(promised)
    fresh = books.new_blob()
    evict(books, keeping=0)
    assert books.stored() == {*of_pinned, running, promised, fresh}
    Pins(books.storage).remove(pinned, "test")
    evict(books, keeping=0)
    assert books.stored() == {running, promised, fresh}


def test_old_jobs_go_unless_pinned_live_or_named_by_the_cache(books):
    evicted, _, _ = books.finished_job()
    pinned, _, _ = books.finished_job()
    Pins(books.storage).add(pinned, "test")
    books.let_pass(hours=1)
    evict(books, keeping=0)
    cached, _, _ = books.finished_job()
    live = books.submit().job_id
    retention = Retention(books.settings, books.storage, books.engine)
    books.let_pass(days=29)
    assert (retention.run(), books.job_ids()) == (0, {evicted, pinned, cached, live})
    books.let_pass(days=2)
    assert (retention.run(), books.job_ids()) == (1, {pinned, cached, live})
    assert len(books.database.read(builds.select())) == 3


def test_verifying_removes_what_is_damaged_and_adopts_what_is_unrecorded(books):
    whole, damaged, missing, unrecorded = (books.new_blob() for _ in range(4))
    books.storage.blobs.objects.write(damaged, io.BytesIO(b"?"))
    books.storage.blobs.objects.delete(missing)
    with books.database.write() as connection:
        connection.execute(blobs.delete().where(blobs.c.sha256 == unrecorded))
    findings = verify(books.storage)
    assert (findings.whole, findings.adopted, set(findings.lost)) == (2, 1, {damaged, missing})
    assert books.stored() == {whole, unrecorded}
    assert books.storage.blobs.usage() == (2, 2 * BLOB_BYTES)


def test_a_backup_restores_every_row_and_blob_and_only_into_an_empty_service(tmp_path):
    def rows(of):
        return {
            t.name: sorted(map(str, of.database.read(t.select()))) for t in metadata.sorted_tables
        }

    books = Books(new_settings(tmp_path / "data", postgres_url=None))
    job_id, _, result = books.finished_job()
    Pins(books.storage).add(job_id, "test")
    queued = books.submit()
    back_up(books.storage, folder := tmp_path / "backup")
    with pytest.raises(ArgumentError, match="in use"):
        restore(books.settings, folder)

    restore(settings := new_settings(tmp_path / "restored"), folder)
    restored = Books(settings)
    assert (rows(restored), restored.stored()) == (rows(books), books.stored())
    assert restored.builds.claim(QUEUE, "w").job_id == queued.job_id

    (folder / "blobs" / result).write_bytes(b"?")
    with pytest.raises(ArgumentError, match=f"{result} is damaged"):
        restore(new_settings(tmp_path / "third"), folder)


def test_an_upgrade_counts_the_blobs_that_were_already_stored(tmp_path):
    database = Database(settings := new_settings(tmp_path))
    migrate(database, "0002")
    build = dict.fromkeys(["id", "project", "key", "queue"], "x") | {"priority": 0, "attempts": 1}
    build |= {"spec": {}, "state": "succeeded", "queued_at": now(), "finished_at": now()}
    files = [{"sha256": "a" * 64, "size": 5}, {"sha256": "b" * 64, "size": 70}]
    with database.write() as connection:
        connection.execute(builds.insert(), build | {"result": {"files": files}})
        connection.execute(sources.insert(), files[0] | {"project": "x", "used_at": now()})
    assert Books(settings).storage.blobs.usage() == (2, 75)
