import hashlib
import signal

import numpy as np
import pytest

from tensorkiln import load
from tests.support.building import stablehlo_of
from tests.support.programs import SYNTAX_ERROR, adder, slow
from tests.support.server import TARGET, eventually, is_alive


def cancel(server, job_id):
    return server.http.post(f"/v1/jobs/{job_id}/cancel").json()["state"]


def test_a_job_is_accepted_followed_and_collected(server, client):
    accepted = server.http.post("/v1/jobs", params={"target": TARGET}, content=adder(21))
    job_id = accepted.json()["id"]
    assert (accepted.status_code, accepted.headers["location"]) == (202, f"/v1/jobs/{job_id}")
    events = [(e.kind, e.text) for e in client.get_job(job_id).events()]
    assert [text for kind, text in events if kind == "state"] == ["queued", "running", "succeeded"]
    assert ("stage", "codegen") in events
    assert "stage parse]" in server.http.get(f"/v1/jobs/{job_id}/log").text
    for name in ("module", "bundle"):
        artifact = server.http.get(f"/v1/jobs/{job_id}/artifacts/{name}").content
        assert load(artifact)([1, 2]).tolist() == [22, 23]
    assert server.http.get(f"/v1/jobs/{job_id}/artifacts/asm").status_code == 404
    assert cancel(server, job_id) == "succeeded"


@pytest.mark.parametrize("size", [4, 600_000], ids=["small", "streamed"])
def test_downloads_honour_etag_and_range(server, size):
    weights = np.random.default_rng(size).random(size, np.float32)
    response = server.compile(stablehlo_of(lambda x: x * weights, weights))
    whole, path = response.content, f"/v1/jobs/{response.headers['x-kiln-job']}/artifacts/module"
    etag = f'"{hashlib.sha256(whole).hexdigest()}"'

    def get(**headers):
        reply = server.http.get(path, headers={k.replace("_", "-"): v for k, v in headers.items()})
        return reply.status_code, reply.content

    assert get(if_none_match=etag) == (304, b"")
    assert get(range="bytes=10-19") == (206, whole[10:20])
    assert get(range="bytes=100-", if_range=etag) == (206, whole[100:])
    assert get(range="bytes=-7") == (206, whole[-7:])
    assert get(range="bytes=100-", if_range='"other"') == (200, whole)
    assert get(range=f"bytes={len(whole)}-")[0] == 416


def test_jobs_are_listed_newest_first_by_cursor(server):
    ids = [server.submit(f"{SYNTAX_ERROR}// {n}") for n in range(3)]
    assert [server.finished(job_id)["error"]["code"] for job_id in ids] == ["invalid_program"] * 3
    first = server.http.get("/v1/jobs", params={"limit": 2, "state": "failed"}).json()
    second = server.http.get("/v1/jobs", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]


def test_a_compile_is_killed_when_its_last_job_is_cancelled(server):
    text = slow()
    first, second = server.submit(text), server.submit(text)
    child = server.compiling_child(first)
    child.suspend()  # so that only a kill can end it

    assert cancel(server, first) == "cancelled"
    assert server.job(second, wait=0.3)["state"] == "running"
    assert is_alive(child)
    assert cancel(server, second) == "cancelled"
    eventually(lambda: not is_alive(child))
    assert server.http.get(f"/v1/jobs/{second}/artifacts/module").json()["code"] == "job_cancelled"


def test_a_wait_is_bounded_and_asking_again_joins(server):
    text = slow()
    replies = [server.compile(text, wait=0.1) for _ in range(2)]
    assert [(r.status_code, r.headers["retry-after"]) for r in replies] == [(503, "1")] * 2
    ids = [reply.headers["x-kiln-job"] for reply in replies]
    assert [server.job(job_id)["cache"] for job_id in ids] == ["miss", "joined"]
    assert [cancel(server, job_id) for job_id in ids] == ["cancelled"] * 2
    eventually(lambda: not server.sandboxed())


@pytest.mark.parametrize(
    ("sent", "code", "cause"),
    [
        (signal.SIGABRT, "compiler_crashed", "Aborted"),
        (signal.SIGSEGV, "compiler_crashed", "Segmentation fault"),
        (signal.SIGKILL, "compile_out_of_memory", "killed"),
    ],
)
def test_a_dying_child_fails_its_own_job_alone_and_is_not_cached(server, sent, code, cause):
    text = slow()
    doomed = server.submit(text)
    child = server.compiling_child(doomed)
    bystander = server.submit(adder())
    child.send_signal(sent)

    error = server.finished(doomed)["error"]
    assert (error["status"], error["code"]) == (422, code)
    assert cause in error["detail"]
    assert "codegen stage" in error["detail"]
    assert server.finished(bystander)["state"] == "succeeded"
    retry = server.submit(text)
    assert (server.job(retry)["cache"], cancel(server, retry)) == ("miss", "cancelled")
    eventually(lambda: not server.sandboxed())
