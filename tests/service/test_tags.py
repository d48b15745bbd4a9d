from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorkiln import ConflictError, NotFoundError, RequestError
from tests.support.programs import adder

X86 = {"kind": "llvm", "mtriple": "x86_64-linux-gnu"}
NEHALEM, SKYLAKE = X86 | {"mcpu": "nehalem"}, X86 | {"mcpu": "skylake"}


def test_a_tag_s_life_is_a_series_of_revisions(server, client):
    def put(config, **params):
        return server.http.put("/v1/tags/lab/a/board", json={"config": config}, params=params)

    assert put(NEHALEM).status_code == 201
    assert put(SKYLAKE).status_code == 409
    assert put(SKYLAKE, override=True).status_code == 200
    assert put(SKYLAKE, override=True).json()["revision"] == 2  # no change, so no revision
    assert client.list_tags()["lab/a/board"].mcpu == "skylake"

    client.delete_tag("lab/a/board")
    assert "lab/a/board" not in client.list_tags()
    for gone in (client.get_tag, client.delete_tag, lambda name: client.compile(adder(), name)):
        with pytest.raises(NotFoundError):
            gone("lab/a/board")
    assert client.compile(adder(), "lab/a/board@1").manifest.target.config == NEHALEM

    assert (put(NEHALEM).status_code, client.get_tag("lab/a/board").revision) == (201, 4)
    history = [(tag.revision, tag.config) for tag in client.tag_history("lab/a/board")]
    assert history == [(4, NEHALEM), (3, None), (2, SKYLAKE), (1, NEHALEM)]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({}, "kind must be one of llvm, cuda"),
        ({"kind": "llvm"}, "mtriple: Field required"),
        (X86 | {"cpu": "skylake"}, r"unknown key 'cpu' \(the keys are .*mcpu"),
        (X86 | {"mcpu": "skylak"}, "mcpu: .*did you mean 'skylake'"),
        (X86 | {"mcpu": "native"}, "mcpu: 'native'"),
        (X86 | {"mcpu": "x --load=a.so"}, "mcpu: must be a name"),
        (X86 | {"mattr": ["+avx3"]}, r"mattr: .*'\+avx3'"),
        (X86 | {"mattr": ["avx2"]}, "mattr.0: must be a feature with its sign"),
        ({"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "skylake"}, "no aarch64 CPU"),
        ({"kind": "llvm", "mtriple": "riscv64-linux-gnu"}, "trial compile failed"),
        ({"kind": "cuda", "arch": "sm_35"}, "arch: must be one of sm_60"),
        ({"kind": "rocm", "mcpu": "gfx1"}, "mcpu: .*'gfx1'"),
        (X86 | {"mabi": "bogus"}, "mabi: there is none to choose"),
        ({"kind": "llvm", "mtriple": "riscv64-linux-gnu", "mabi": "ilp32"}, "mabi: .* lp64,"),
        (X86 | {"mtriple": "x86_64-linxu-gnu"}, "mtriple: 'linxu' .*did you mean 'linux'"),
        (X86 | {"num-cores": "many"}, "num-cores: "),
        (X86 | {"host": {"kind": "cuda", "arch": "sm_80"}}, "host.kind must be llvm"),
        (X86 | {"host": X86 | {"cpu": 1}}, "host: unknown key 'cpu'"),
        (X86 | {"host": X86 | {"host": X86}}, "host.host: it is nested too deep"),
        ("llvm -mcpu=a -mcpu=b", "mcpu is given twice"),
        ("llvm -mcpu='open", "config: No closing quotation"),
        ("llvm -mcpu=cortex-a72", "no x86_64 CPU"),
        ({"kind": "hexagon", "mcpu": "hexagonv68"}, "not served: .*Hexagon"),
        ({"kind": "vulkan", "arch": "voodoo"}, "arch: .*'voodoo'"),
    ],
)
def test_a_bad_config_is_refused_by_key_and_leaves_nothing(client, config, cause):
    jobs = [job.id for job in client.list_jobs()]
    with pytest.raises(RequestError, match=cause) as caught:
        client.register_tag("lab/bad", config)
    assert (caught.value.status, caught.value.code) == (422, "invalid_target")
    with pytest.raises(NotFoundError):
        client.tag_history("lab/bad")
    assert [job.id for job in client.list_jobs()] == jobs


@pytest.mark.parametrize("name", ["a/../b", "a@1", "a b", "a\x01", "a//b", "llvm", "x" * 129])
def test_a_bad_name_is_refused(client, name):
    with pytest.raises(RequestError, match=r"^name: "):
        client.register_tag(name, NEHALEM)


def test_of_concurrent_registrations_one_wins(server):
    def put(_):
        return server.http.put("/v1/tags/lab/contested", json={"config": NEHALEM}).status_code

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(put, range(20))) == [201] + [409] * 19


def test_an_import_is_all_or_nothing(client):
    with pytest.raises(RequestError, match="import/b"):
        client.import_tags({"import/a": NEHALEM, "import/b": X86 | {"mcpu": "nope"}})
    with pytest.raises(ConflictError):
        client.import_tags({"import/a": NEHALEM, "x86-64/v3": NEHALEM})
    assert "import/a" not in client.list_tags()
    client.import_tags({"import/a": NEHALEM, "import/b": SKYLAKE})
    assert client.list_tags()["import/b"].config == SKYLAKE


def test_tags_are_listed_by_cursor(server, client):
    names, params = [], {"limit": 4}
    while True:
        page = server.http.get("/v1/tags", params=params).json()
        names += [tag["name"] for tag in page["items"]]
        if not page["next_cursor"]:
            break
        params["cursor"] = page["next_cursor"]
    assert names == list(client.list_tags())
    assert len(names) > 4


def test_tags_are_searched_by_name_and_config(client):
    assert [tag.name for tag in client.search_tags("GRAVITON neoverse-v2")] == ["aws/graviton4"]
    assert client.search_tags("%") == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("a100", "did you mean 'nvidia/nvidia-a100'"),
        ("nvidia/a100", "did you mean 'nvidia/nvidia-a100'"),
        ("v3", "did you mean 'x86-64/v3'"),
        ("x86-64/v33@1", "did you mean 'x86-64/v3'"),
        ("nvidia/tesla-k80", "cannot be served: it is sm_37"),
        ("qcom/adreno-opencl", "cannot be served: .*OpenCL"),
    ],
)
def test_an_unknown_tag_gets_a_suggestion_or_a_reason(client, typed, offered):
    with pytest.raises(NotFoundError, match=offered):
        client.get_tag(typed)


def test_keys_with_no_effect_are_kept_and_reported_and_share_the_cache(client):
    host = X86 | {"keys": ["cpu"], "num-cores": 4}
    config = {"kind": "cuda", "keys": ["cuda", "gpu"], "host": host, "arch": "sm_90a"}
    assert client.register_tag("tvm/gpu", config).config == config
    tag = client.get_tag("tvm/gpu")
    assert sorted(tag.unused_keys) == ["host", "keys"]

    text = adder()
    built = client.compile(text, "nvidia/nvidia-h100")
    assert "PTX for sm_89" in tag.notes[0]
    assert tag.notes[0] in [note.message for note in built.manifest.notes]
    twin = client.compile(text, "tvm/gpu")
    assert (twin.cache, twin.manifest.target.config) == ("hit", config)
    assert client.compile(text, "cuda -arch=sm_90a -max_num_threads=64").cache == "hit"
