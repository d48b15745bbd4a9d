import json
import os
import pty
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from tensorkiln import ArgumentError, load
from tensorkiln.cli.failures import report
from tensorkiln.cli.outputs import plan_outputs
from tensorkiln.cli.terminal import print_json
from tests.support.building import XLA
from tests.support.programs import MLP, MLP_INPUT, MLP_OUTPUT, NESTED, SYNTAX_ERROR, adder, slow
from tests.support.server import KILN, TARGET, eventually


def test_compile_inspect_and_run(server, tmp_path):
    np.save(tmp_path / "x.npy", MLP_INPUT)
    for name in ("mlp.kiln", "mlp.vmfb"):
        compiled = server.kiln("compile", MLP, "--target", TARGET, "-o", name, cwd=tmp_path)
        assert (compiled.returncode, compiled.stdout, compiled.stderr) == (0, "", "")
        assert "float32[2,4]) -> float32[2,2]" in server.kiln("inspect", name, cwd=tmp_path).stdout
        server.kiln("run", name, "--input", "x.npy", "--output", "y.npz", cwd=tmp_path, check=True)
        np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["out0"], MLP_OUTPUT)
        (tmp_path / "y.npz").unlink()


def test_run_takes_tuples_flat_and_bfloat16_as_float32(server, client, tmp_path):
    client.compile(NESTED, TARGET).save(tmp_path / "a.kiln")
    inputs = [np.float32([1, 2]), np.float32([3, 4]), np.int32(5), np.float32([1.5, 2])]
    for index, array in enumerate(inputs):
        np.save(tmp_path / f"{index}.npy", array)
    arguments = ["--input", "0.npy", "1.npy", "--input", "2.npy", "--input", "3.npy", "--json"]
    ran = server.kiln("run", "a.kiln", *arguments, cwd=tmp_path)
    assert json.loads(ran.stdout) == {"out0": [3, 8], "out1": -5, "out2": [3, 4]}


def test_local_gives_the_server_s_bytes(server, tmp_path):
    out = tmp_path / "mlp.vmfb"
    server.kiln("compile", MLP, "-t", TARGET, "-o", out, "--local", check=True)
    assert out.read_bytes() == server.compile(MLP.read_bytes()).content


def test_failures_have_distinct_codes_and_leave_the_output_alone(server, tmp_path):
    (tmp_path / "bad.hlo").write_text(SYNTAX_ERROR)
    (tmp_path / "out.vmfb").write_text("earlier")

    def attempt(source, *more, target=TARGET):
        ran = server.kiln("compile", source, "-t", target, "-o", "out.vmfb", *more, cwd=tmp_path)
        return ran.returncode, ran.stderr

    for mode in ([], ["--local"]):
        code, message = attempt("bad.hlo", *mode)
        assert (code, message.startswith("bad.hlo:4:19: error: ")) == (1, True)
    assert attempt("none.hlo") == (2, "kiln: error: none.hlo: No such file or directory\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert attempt(MLP, "--url", f"http://127.0.0.1:{unused.getsockname()[1]}")[0] == 3
    assert attempt(MLP, target="x86-64/v9")[0] == 4
    assert (tmp_path / "out.vmfb").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.hlo", "out.vmfb"]


def test_a_terminal_sees_progress(server, tmp_path):
    (tmp_path / "a.hlo").write_text(adder())
    ours, theirs = pty.openpty()
    command = [*KILN, "compile", "a.hlo", "-t", TARGET, "-o", "a.s", "--url", server.url]
    environment = server.environment | {"TERM": "xterm"}
    process = subprocess.Popen(command, cwd=tmp_path, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    while b"(miss)" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0
    os.close(ours)
    assert b"a.hlo: codegen" in shown


def test_tags_commands(server, tmp_path):
    def kiln(*arguments):
        return server.kiln("tags", *arguments, cwd=tmp_path, check=True).stdout

    config = {"kind": "cuda", "arch": "sm_75"}
    assert yaml.safe_load(kiln("register", "cli/gpu", json.dumps(config))) == config
    assert "cli/gpu" in kiln("list")
    kiln("export", "-o", "all.yaml")
    exported = yaml.safe_load((tmp_path / "all.yaml").read_text())
    exported["tags"] = {"cli/gpu": exported["tags"]["cli/gpu"]}
    (tmp_path / "one.yaml").write_text(yaml.safe_dump(exported))
    kiln("delete", "cli/gpu")
    kiln("import", "one.yaml")
    history = json.loads(kiln("history", "cli/gpu", "--json"))
    assert [tag["config"] for tag in history] == [config, None, config]


def test_jobs_commands(server):
    job_id = server.submit(f"{SYNTAX_ERROR}// cli", filename="bad.hlo")
    assert "state failed]" in server.kiln("jobs", "log", job_id, "--follow").stdout
    assert "bad.hlo:4:19: error" in server.kiln("jobs", "show", job_id).stdout
    assert server.kiln("jobs", "list", "--limit", 1).stdout.startswith(f"{job_id}  failed")
    assert json.loads(server.kiln("jobs", "cancel", job_id, "--json").stdout)["state"] == "failed"


def test_odd_names_and_outputs(server, tmp_path):
    source = tmp_path / os.fsdecode(b"caf\xe9\n.hlo")
    source.write_bytes(MLP.read_bytes())
    command = [*KILN, "compile", source, "-t", TARGET, "--url", server.url, "--emit", "module"]
    piped = subprocess.check_output([*command, "-o", "-"], cwd=tmp_path)
    assert piped == server.compile(MLP.read_bytes()).content
    assert list(tmp_path.iterdir()) == [source]


def test_local_follows_its_time_limits(server, tmp_path):
    (tmp_path / "slow.hlo").write_text(slow())
    command = ["compile", "slow.hlo", "-t", TARGET, "-o", "a.vmfb", "--local"]
    ran = server.kiln(*command, cwd=tmp_path, env={"KILN_COMPILE_TIMEOUT": "5m"})
    assert (ran.returncode, "bad setting compile_timeout" in ran.stderr) == (2, True)
    ran = server.kiln(*command, "--timeout", 0.2, cwd=tmp_path)
    assert (ran.returncode, "stopped after 0.2 s" in ran.stderr) == (5, True)


def test_an_unforeseen_error_does_not_blame_the_program(capsys):
    assert report(KeyError("x"), as_json=False) == 70
    assert "a fault in kiln itself" in capsys.readouterr().err


def test_json_output_holds_no_bare_nan(capsys):
    print_json({"out0": [float("nan"), -float("inf"), 1.5]})
    assert json.loads(capsys.readouterr().out) == {"out0": ["NaN", "-Infinity", 1.5]}


def test_an_interrupt_cancels_only_the_command_s_own_job(server, client, tmp_path):
    (source := tmp_path / "slow.hlo").write_text(slow())
    command = [
        *KILN,
        "compile",
        source,
        "-t",
        TARGET,
        "-o",
        tmp_path / "a.vmfb",
        "--url",
        server.url,
    ]

    def states():
        return [job.state for job in client.list_jobs() if job.sources[0].name == str(source)]

    # Tests that a script starts in the background hand on an ignored SIGINT.
    first = subprocess.Popen(["env", "--default-signal=INT", *command])
    eventually(lambda: states() == ["running"])
    second = subprocess.Popen(command)
    eventually(lambda: len(states()) == 2)
    second.send_signal(signal.SIGTERM)
    assert (second.wait(), states()) == (130, ["cancelled", "running"])
    first.send_signal(signal.SIGINT)
    assert (first.wait(), states()) == (130, ["cancelled", "cancelled"])
    eventually(lambda: not server.sandboxed())


def test_one_call_builds_many_files_for_many_targets_past_one_that_fails(server, tmp_path):
    for name, text in {"a": adder(1), "bad": SYNTAX_ERROR, "{target}": adder(2)}.items():
        (tmp_path / f"{name}.hlo").write_text(text)
    files, targets = ["a.hlo", "bad.hlo", "{target}.hlo"], ["-t", TARGET, "-t", XLA]
    ran = server.kiln("compile", *files, *targets, "-o", "out/{target}/{name}.kiln", cwd=tmp_path)
    assert (ran.returncode, ran.stderr.count("bad.kiln was not built")) == (1, 2)
    built = {str(p.relative_to(tmp_path)): load(p)([0, 0])[0] for p in tmp_path.rglob("*.kiln")}
    assert built == {
        f"out/{target}/{name}.kiln": value
        for target in (TARGET, XLA)
        for name, value in (("a", 1), ("{target}", 2))
    }


@pytest.mark.parametrize(
    ("files", "targets", "pattern", "cause"),
    [
        (["a.hlo"], ["x", "y"], "a.kiln", "must hold {target}"),
        (["a.hlo"], ["llvm -mcpu=znver3"], "{target}.kiln", "a config has none"),
        (["a.hlo", "b/a.mlir"], ["x"], "{name}.kiln", "written for both a.hlo"),
        (["a.hlo", "a.mlir"], ["x"], "{name}.mlir", "also an input"),
    ],
)
def test_outputs_that_would_collide_are_refused(files, targets, pattern, cause):
    with pytest.raises(ArgumentError, match=cause):
        plan_outputs([*map(Path, files)], targets, pattern)


def test_one_timeout_covers_every_output_and_each_failure_names_its_own(server, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.hlo").write_text(slow())
    arguments = ["a.hlo", "b.hlo", "-t", TARGET, "-o", "out/{name}.kiln", "--timeout=0", "--json"]
    ran = server.kiln("compile", *arguments, cwd=tmp_path)
    failures = json.loads("[" + ran.stdout.replace("}\n{", "},{") + "]")
    for failure in failures:
        server.http.post(f"/v1/jobs/{failure['detail'].split()[1]}/cancel").raise_for_status()
    assert (ran.returncode, [each["output"] for each in failures]) == (
        5,
        ["out/a.kiln", "out/b.kiln"],
    )
    assert not (tmp_path / "out").exists()
