import numpy as np
import pytest

from tensorkiln import RequestError, load
from tests.support.building import assert_same_values, stablehlo_of
from tests.support.server import TARGET

XLA = "xla/x86-64-avx2"
X = np.arange(24, dtype="f4").reshape(4, 6)


def composite(*devices, **more):
    named = [{"name": f"d{index}"} | device for index, device in enumerate(devices)]
    return {"kind": "composite", "split": "COUT", "devices": named} | more


def product(last_column):
    weights = np.arange(36, dtype="f4").reshape(6, 6)
    weights[:, -1] = last_column
    return stablehlo_of(lambda x: x @ weights, X), X @ weights


def test_a_composite_pins_its_devices_and_caches_each_stage(server, client, tmp_path):
    client.register_tag("duo/cpu", client.get_tag(TARGET).config)
    target = client.register_tag("duo/board", composite({"target": "duo/cpu"}, {"target": XLA}))
    assert [device["target"] for device in target.config["devices"]] == ["duo/cpu@1", f"{XLA}@1"]
    client.register_tag("duo/cpu", {"kind": "metal"}, override=True)

    text, want = product(1)
    first = client.compile(text, "duo/board")
    assert [stage.backend for stage in first.manifest.stages] == ["iree", "xla", "iree"]
    assert_same_values(load(first)(X), want)
    assert client.compile(text, composite({"target": TARGET}, {"target": XLA})).cache == "hit"
    refused = server.compile(text, target="duo/board")
    assert (refused.status_code, "emit=bundle" in refused.json()["detail"]) == (422, True)

    text, want = product(2)  # only the second device's weights differ
    second = client.compile(text, "duo/board")
    assert client.get_job(second.job).log().count("stage cached") == 2
    assert_same_values(load(second)(X), want)

    drawn = server.kiln("inspect", second.save(tmp_path / "a.kiln")).stdout
    assert "[2] ← [0] [1] → results" in drawn
    assert "dot_general of f32: split by COUT" in drawn
    assert "← [0] [1] → results" in server.http.get(f"/console/jobs/{second.job}").text


CPU = {"target": TARGET}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (composite(CPU | {"rate": 0}), "devices.0.rate"),
        (composite(CPU | {"rate": -1}), "devices.0.rate"),
        (composite(CPU, CPU | {"name": "d0"}), "'d0' is used twice"),
        (composite({"target": composite(CPU)}), "cannot hold a composite"),
        (composite(CPU, split="W"), "split: .*'COUT'"),
        (composite(), "devices"),
        (composite(CPU, {"target": "x86-64/v33"}), "devices.1.target: there is no tag"),
        (composite({"target": "vulkan/generic", "threads": 1}), "only for a CPU"),
        (composite(CPU, {"target": {"kind": "rocm", "mcpu": "gfx1"}}, split="none"), "gfx1"),
    ],
)
def test_a_bad_composite_is_refused(client, config, cause):
    with pytest.raises(RequestError, match=cause) as caught:
        client.register_tag("duo/bad", config)
    assert caught.value.status == 422


def test_the_rules_are_listed_in_order(server):
    rows = [line.split() for line in server.kiln("split-rules").stdout.splitlines()]
    assert rows == sorted(rows)
    assert len(rows) == 12
    assert ["convolution", "i8", "yes", "N", "H", "CIN", "COUT"] in rows
