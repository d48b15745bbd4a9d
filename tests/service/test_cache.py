import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorkiln import load
from tensorkiln.tags.catalogue import BUILT_IN
from tests.support.programs import adder, slow
from tests.support.server import TARGET


def test_identical_requests_in_flight_share_one_compile(server):
    text = slow(layers=12)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(server.compile, [text] * 6))
    assert sorted(reply.headers["x-kiln-cache"] for reply in replies) == ["joined"] * 5 + ["miss"]
    assert len({reply.content for reply in replies}) == 1
    jobs = [server.job(reply.headers["x-kiln-job"]) for reply in replies]
    assert len({job["id"] for job in jobs}) == 6
    assert len({(job["started_at"], job["finished_at"]) for job in jobs}) == 1


def test_the_key_is_the_config_and_not_the_tag_s_name(server, client):
    text = adder()
    client.register_tag("cache/twin", BUILT_IN[TARGET])
    server.compile(text)
    twin = client.compile(text, "cache/twin")
    assert (twin.cache, twin.manifest.target.tag) == ("hit", "cache/twin")
    assert client.submit(text, "cache/twin").wait().manifest.target.tag == "cache/twin"

    client.register_tag("cache/twin", BUILT_IN["x86-64/v4"], override=True)
    assert client.compile(text, "cache/twin").cache == "miss"
    assert client.compile(text, "cache/twin@1").cache == "hit"


def test_a_submitted_hit_names_the_job_that_built_it(server):
    text = adder()
    assert server.finished(first := server.submit(text))["state"] == "succeeded"
    assert server.submit(text) == first


@pytest.mark.parametrize(
    ("constant", "damage"),
    [
        (11, lambda path: path.unlink()),
        (12, lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?")),
        (13, lambda path: path.write_bytes(b"")),
    ],
    ids=["missing", "flipped", "emptied"],
)
def test_a_damaged_blob_is_a_miss(server, constant, damage):
    text = adder(constant)
    first = server.compile(text)
    assert server.compile(text).headers["x-kiln-cache"] == "hit"
    for content in (first.content, text.encode()):
        damage(server.blobs()[hashlib.sha256(content).hexdigest()])

    gone = server.http.get(f"/v1/jobs/{first.headers['x-kiln-job']}/artifacts/module")
    assert (gone.status_code, gone.json()["code"]) == (410, "artifact_gone")
    again = server.compile(text)
    assert (again.headers["x-kiln-cache"], again.content) == ("miss", first.content)
    assert load(again.content)([0, 1]).tolist() == [constant, constant + 1]
    assert server.compile(text).headers["x-kiln-cache"] == "hit"
