"""Whose build runs next, and what becomes of one whose worker falls silent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorkiln.toolchain import installed_compilers
from tests.support.bookkeeping import QUEUE, Books, new_settings


@pytest.fixture
def books(tmp_path):
    return Books(new_settings(tmp_path))


def test_projects_take_turns_whatever_their_backlog_and_priority(books):
    for _ in range(6):
        books.submit("flood", priority=100)
    books.succeed(books.builds.claim(QUEUE, "w"))
    plain, urgent = books.submit("quiet"), books.submit("quiet", priority=1)
    order = []
    while claim := books.builds.claim(QUEUE, "w"):
        order.append(claim.job_id if claim.project == "quiet" else "flood")
        books.succeed(claim)
    assert order == [urgent.job_id, "flood", plain.job_id, *["flood"] * 4]


def test_a_free_slot_goes_to_the_project_that_holds_the_fewest(books):
    for project in "aaab":
        books.submit(project)
        books.builds.claim(QUEUE, "w")
    for project in "aabb":
        books.submit(project)
    assert [books.builds.claim(QUEUE, "w").project for _ in range(3)] == ["b", "b", "a"]


def test_turns_and_priority_hold_across_the_queues_that_a_worker_serves(books):
    toolchain = installed_compilers().toolchain
    pinned = f"{QUEUE}@{toolchain}"
    flood = [books.submit("flood") for _ in range(3)]
    books.builds.claim(QUEUE, "w")
    urgent = books.submit("flood", priority=1, toolchain=toolchain)
    quiet = books.submit("quiet", toolchain=toolchain)
    books.submit("elsewhere", toolchain="another")
    claims = iter(lambda: books.builds.claim(QUEUE, "w", [pinned]), None)
    assert [claim.job_id for claim in claims] == [t.job_id for t in (quiet, urgent, *flood[1:])]
    assert books.engine.count_waiting(QUEUE, up_to=10) == len(flood) + 2


def test_racing_workers_each_get_a_build_of_their_own(books):
    submitted = {books.submit().build_id for _ in range(8)}
    assert books.builds.claim("another-queue", "w") is None
    with ThreadPoolExecutor(8) as pool:
        claims = pool.map(lambda n: books.builds.claim(QUEUE, f"w{n}"), range(8))
    assert {claim.hold.build_id for claim in claims} == submitted


def test_a_build_that_outlives_three_workers_is_failed(books):
    build_id, states = books.submit().build_id, []
    for worker in ("first", "second", "third"):
        books.fleet.beat(worker, slots=1)
        books.builds.claim(QUEUE, worker)
        books.fleet.retire_silent()
        assert books.builds.get(build_id).state == "running"
        books.let_pass(seconds=11)
        books.fleet.retire_silent()
        states.append(books.builds.get(build_id).state)
    assert states == ["queued", "queued", "failed"]
    assert books.builds.get(build_id).problem["code"] == "worker_lost"


def test_a_worker_that_wakes_from_a_pause_cannot_disturb_its_next_attempt(books):
    build_id = books.submit().build_id
    lapsed = books.builds.claim(QUEUE, "w")
    books.fleet.retire_silent()
    current = books.builds.claim(QUEUE, "w")
    books.builds.requeue(lapsed.hold, count_attempt=True)
    books.succeed(lapsed)
    assert books.builds.held_by("w") == {current.hold}
    books.succeed(current)
    build = books.builds.get(build_id)
    assert (build.state, build.attempts) == ("succeeded", 2)


def test_lost_queue_entries_are_replaced_once(books):
    books.submit()
    for _ in range(2):
        books.fleet.replace_lost_entries(QUEUE, waiting=3)
        assert books.engine.count_waiting(QUEUE, up_to=10) == 3
