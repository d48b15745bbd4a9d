import asyncio
import subprocess
import sys

import numpy as np
import pytest

import tensorkiln
from tensorkiln import (
    ArgumentError,
    ArtifactError,
    AsyncClient,
    CompileError,
    JobCancelledError,
    RequestError,
    WaitTimeoutError,
    load,
)
from tensorkiln.client import exchange
from tests.support.building import assert_same_values, stablehlo_of
from tests.support.programs import MLP, MLP_INPUT, MLP_OUTPUT, SYNTAX_ERROR, adder, slow
from tests.support.server import TARGET, eventually


def test_every_public_name_exists():
    assert all(getattr(tensorkiln, name).__name__ == name for name in tensorkiln.__all__)


def test_the_client_loads_neither_server_nor_compiler():
    heavy = "{'numpy', 'jax', 'jaxlib', 'iree', 'fastapi', 'sqlalchemy', 'dbos'}"
    code = (
        "import sys, tensorkiln.cli.compile; from tensorkiln import *; "
        f"print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_save_picks_from_the_bundle_by_extension(client, tmp_path):
    artifact = client.compile(MLP, target=TARGET)
    for name in ("mlp.kiln", "mlp.vmfb"):
        assert_same_values(load(artifact.save(tmp_path / name))(MLP_INPUT), MLP_OUTPUT)
    for name, cause in [
        ("mlp.mlir", "emit='stablehlo'"),
        ("mlp.xla", "main.vmfb"),
        ("mlp.so", "is a zip"),
    ]:
        with pytest.raises(ArtifactError, match=cause):
            artifact.save(tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mlp.kiln", "mlp.vmfb"]


def test_host_is_this_machine_s_cpu(client):
    artifact = client.compile(MLP, target="host")
    assert artifact.manifest.target.tag is None
    assert_same_values(load(artifact)(MLP_INPUT), MLP_OUTPUT)


def test_a_compile_error_carries_the_diagnostics(client, tmp_path):
    (path := tmp_path / "bad.hlo").write_text(SYNTAX_ERROR)
    for attempt in (lambda: client.compile(path, TARGET), client.submit(path, TARGET).wait):
        with pytest.raises(CompileError) as caught:
            attempt()
        [error] = caught.value.diagnostics
        assert (error.file, error.line) == (str(path), 4)
        assert str(caught.value).startswith(f"{path}:4:19: error: ")


def test_mistakes_in_a_call_are_named(client):
    with pytest.raises(ArgumentError, match=r"Path\('model.hlo'\)"):
        client.compile("model.hlo", TARGET)
    with pytest.raises(RequestError, match="unknown key 'opt_level'"):
        client.compile(MLP, TARGET, opt_level=3)


def test_a_wait_can_time_out_and_a_job_be_cancelled(server, client):
    job = client.submit(slow(), TARGET)
    with pytest.raises(WaitTimeoutError):
        job.wait(timeout=0.1)
    assert job.cancel().state == "cancelled"
    with pytest.raises(JobCancelledError):
        job.wait()
    eventually(lambda: not server.sandboxed())


def test_a_compile_that_outlasts_one_request_is_still_one_job(client, monkeypatch):
    monkeypatch.setattr(exchange, "_LONG_POLL_SECONDS", 0.05)
    before = len(client.list_jobs(limit=10_000))
    assert load(client.compile(adder(31), TARGET))([0, 1]).tolist() == [31, 32]
    assert len(client.list_jobs(limit=10_000)) == before + 1


def test_the_async_client_does_what_the_blocking_one_does(server, tmp_path):
    weights = np.random.default_rng(1).random(50_000, np.float32)  # too large to go inline
    (path := tmp_path / "large.mlir").write_text(stablehlo_of(lambda x: x + weights, weights))

    async def use():
        async with AsyncClient(server.url) as kiln:
            await kiln.register_tag("sdk/async", (await kiln.list_tags())[TARGET])
            job = await kiln.submit(path, "sdk/async")
            events = [event.text async for event in job.events()]
            return events[-1], await job.wait(), await kiln.compile(path, TARGET), job.state

    last_event, waited, compiled, state = asyncio.run(use())
    assert (last_event, state, compiled.cache) == ("succeeded", "succeeded", "hit")
    assert_same_values(load(waited)(weights), 2 * weights)


def test_both_clients_have_the_same_methods():
    def methods(kind):
        return {name.replace("aclose", "close") for name in dir(kind) if name[0] != "_"}

    assert methods(tensorkiln.Client) == methods(AsyncClient)
    assert methods(tensorkiln.Job) == methods(tensorkiln.AsyncJob)


def test_options_may_be_none_or_numpy_s(client):
    text = adder(41)
    artifact = client.compile(text, TARGET, shapes={"0": [np.int64(2)]}, weights=None, entry=None)
    assert artifact.manifest.options == {"shapes": {"0": [2]}}
    for wrong, cause in [
        ({"wait": 3}, "pass timeout="),
        ({"weights": {"w": 1}}, "a file's path or bytes"),
        ({"entry": object()}, "cannot send this as JSON"),
    ]:
        with pytest.raises(ArgumentError, match=cause):
            client.compile(text, TARGET, **wrong)


def test_a_bundle_is_the_same_from_any_folder(client, tmp_path):
    copy = tmp_path / MLP.name
    copy.write_bytes(MLP.read_bytes())
    artifact = client.compile(copy, TARGET)
    assert artifact.manifest.sources[0].name == "mlp.hlo"
    assert artifact.content == client.compile(MLP, TARGET).content


def test_cancelling_a_task_cancels_its_job(server, client):
    def states():
        return [job.state for job in client.list_jobs() if job.sources[0].name == "task.hlo"]

    async def use():
        async with AsyncClient(server.url) as kiln:
            task = asyncio.create_task(kiln.compile(slow(), TARGET, filename="task.hlo"))
            await asyncio.to_thread(eventually, states)
            task.cancel()
            await asyncio.wait([task])

    asyncio.run(use())
    assert states() == ["cancelled"]
    eventually(lambda: not server.sandboxed())
