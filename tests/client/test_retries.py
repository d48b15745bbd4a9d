"""The SDK on a bad network."""

import asyncio
import hashlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorkiln import (
    AsyncClient,
    Client,
    IntegrityError,
    RequestError,
    ServerError,
    UnreachableError,
    load,
)
from tests.support.programs import adder, slow
from tests.support.proxy import Proxy
from tests.support.server import TARGET, Server, eventually


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as running:
        yield running


@pytest.fixture
def behind(proxy):
    with Client(proxy.url, retries=1, reconnect=0) as client:
        yield client


def test_transient_faults_are_retried(proxy):
    proxy.faults += ["drop", 502, "corrupt"]
    with Client(proxy.url) as client:
        assert load(client.compile(adder(41), TARGET))([0, 1]).tolist() == [41, 42]
    assert proxy.faults == []


@pytest.mark.parametrize(
    ("fault", "error"),
    [("drop", UnreachableError), (502, ServerError), ("corrupt", IntegrityError)],
)
def test_lasting_faults_are_raised_as_ours(proxy, behind, fault, error):
    proxy.faults += [fault] * 3
    with pytest.raises(error):
        behind.compile(adder(41), TARGET)
    assert proxy.faults == [fault]


def test_a_page_in_place_of_the_server_is_named(proxy, behind):
    job = behind.submit(adder(41), TARGET)
    for call in (behind.submit, behind.compile, lambda *_: list(job.events())):
        proxy.faults += ["page"]
        with pytest.raises(UnreachableError, match="is not TensorKiln"):
            call(adder(41), TARGET)


def test_a_lost_reply_makes_no_second_job(server, proxy, behind):
    proxy.faults += ["lose reply"]
    job = behind.submit(slow(), TARGET)
    twins = [each.id for each in behind.list_jobs() if each.sources == job.status.sources]
    job.cancel()
    assert twins == [job.id]
    eventually(lambda: not server.sandboxed())


def test_a_key_names_one_job_for_one_request(server):
    def post(program, key):
        headers = {"Idempotency-Key": key}
        reply = server.http.post(f"/v1/jobs?target={TARGET}", content=program, headers=headers)
        return reply.json()["id"]

    program = slow()
    with ThreadPoolExecutor(4) as pool:
        [first] = set(pool.map(post, [program] * 4, "aaaa"))
    later = [post(program, "b"), post(slow(), "a")]
    for job_id in (first, *later):
        server.http.post(f"/v1/jobs/{job_id}/cancel")
    assert first < later[0] < later[1]
    assert post(program, "a") == first
    eventually(lambda: not server.sandboxed())


def test_a_cut_download_resumes_and_keeps_its_own_names(client, proxy, behind):
    client.compile(adder(41), TARGET)
    whole = client.compile(adder(41), TARGET, filename="mine.hlo").content

    async def asynchronously():
        async with AsyncClient(proxy.url, retries=1, reconnect=0) as kiln:
            return await kiln.compile(adder(41), TARGET, filename="mine.hlo")

    for download in (
        lambda: behind.compile(adder(41), TARGET, filename="mine.hlo"),
        lambda: asyncio.run(asynchronously()),
    ):
        proxy.seen.clear()
        proxy.faults += ["cut", None, "cut", "cut"]
        assert download().content == whole
        ranges = [request.headers["range"] for request in proxy.seen if request.command == "GET"]
        assert ranges == ["bytes=1000-", "bytes=2000-", "bytes=3000-"]


def test_a_known_job_outlasts_the_retries_and_is_named(proxy, behind):
    job = behind.submit(adder(41), TARGET)
    job.wait()
    proxy.faults += ["drop", "drop"]
    with pytest.raises(UnreachableError, match=job.id):
        job.wait()
    with Client(proxy.url, retries=0) as patient:
        job = patient.get_job(job.id)
        proxy.faults += [503, "drop"]
        assert list(job.events())[-1].text == "succeeded"
        proxy.faults += [502] * 100
        with pytest.raises(ServerError, match=job.id):
            job.wait(timeout=0.3)


def test_a_large_source_goes_only_to_a_server_that_lacks_it(proxy, behind):
    program = f"{adder(41)}// {'x' * 100_000}\n"
    for _ in range(2):
        behind.compile(program, TARGET)
    digest = hashlib.sha256(program.encode()).hexdigest()
    assert [r.path for r in proxy.seen if r.command == "PUT"] == [f"/v1/sources/{digest}"]


def test_an_oversized_source_is_refused_before_it_is_sent(proxy, behind):
    with pytest.raises(RequestError, match="the server takes 33,554,432") as caught:
        behind.compile(b"x" * (33 << 20), TARGET)
    assert caught.value.code == "too_large"
    assert "PUT" not in [request.command for request in proxy.seen]


def test_a_wait_survives_a_restart_and_no_worker_is_not_retried(tmp_path):
    with Server(tmp_path, workers=0) as server, ThreadPoolExecutor() as pool:

        def restart(**settings):
            server.stop(by=signal.SIGKILL)
            server.environment |= {"KILN_PORT": server.url.rpartition(":")[2]} | settings
            server.start()

        with Client(server.url, retries=1) as client:
            waiting = pool.submit(client.compile, adder(2), TARGET)
            eventually(client.list_jobs)
            restart(KILN_QUEUE_EXPIRY="0.1")
            assert waiting.exception().code == "no_capable_worker"
            assert [job.id for job in client.list_jobs()] == [waiting.exception().problem.job]
