"""TVM's forms of a target, and the catalogue's contents."""

import pytest

from tensorkiln.schema.documents import read_document
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.tags.catalogue import BUILT_IN, UNSERVED
from tensorkiln.tags.names import check_name

SAME_AS = {
    "llvm -mcpu=skylake-avx512": "aws/cpu/c5.large",
    "llvm -keys=x86,cpu -mcpu cascadelake -num-cores=24 -fast-math": "aws/cpu/c5.12xlarge",
    "llvm -device=arm_cpu -mtriple=armv7l-linux-gnueabihf -mattr=+neon": "arm/rasp3b",
    "llvm --mtriple='aarch64-linux-gnu' -mattr=+neon,+crc,+lse -mcpu=thunderxt88": "arm/thunderx",
    "cuda -arch=sm_87 -host='llvm -mtriple=aarch64-linux-gnu'": "nvidia/jetson-orin-nano",
    "cuda -arch=sm_80 -host=llvm -thread_warp_size=32": "nvidia/nvidia-a100",
    "rocm -mcpu=gfx1100 -mtriple=amdgcn-amd-amdhsa-hcc": "amd/rdna3",
    "vulkan -device=adreno -supports_float16=1": "qcom/adreno-vulkan",
    "metal -max_function_args=31": "apple/m2-gpu",
}


@pytest.mark.parametrize("text", SAME_AS)
def test_a_target_string_means_what_the_tag_does(text):
    target = build_target(text)
    assert target.effective == build_target(BUILT_IN[SAME_AS[text]]).effective
    assert build_target(target.config) == target


def test_a_target_string_s_values_get_their_types():
    target = build_target("llvm -mcpu=znver4 -num-cores=8 -fast-math -keys=cpu")
    unused = {"keys": ["cpu"], "num-cores": 8, "fast-math": True}
    assert target.config == {"kind": "llvm", "mcpu": "znver4"} | unused
    assert target.unused_keys == list(unused)
    assert target.notes == ["there is no mtriple, so this is for x86_64-linux-gnu"]


@pytest.mark.parametrize(
    ("asked", "built"),
    [("sm_86", None), ("sm_90a", "sm_89"), ("sm_100", "sm_89"), ("sm_120a", "sm_120")],
)
def test_a_target_says_when_other_ptx_stands_in(asked, built):
    notes = build_target({"kind": "cuda", "arch": asked}).notes
    assert [f"PTX for {built}," in note for note in notes] == ([True] if built else [])


def test_every_built_in_tag_is_well_formed_and_every_key_counts():
    assert len(BUILT_IN) > 120
    assert not BUILT_IN.keys() & UNSERVED.keys()
    for name, config in BUILT_IN.items():
        check_name(name)
        assert build_target(config).unused_keys == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '{\r\n\t"a": {"x": 1, "y": 2},\r\n\t"b": {"x": 1, "y": 3}\r\n}',
        "# é\r\na: &shared {x: 1, y: 2}\r\nb:\r\n  <<: *shared\r\n  y: 3\r\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, encoding):
    expected = {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}
    assert read_document(text.encode(encoding), "file") == expected
