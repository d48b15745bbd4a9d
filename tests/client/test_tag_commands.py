from tensorkiln.cli import main
from tests.support.programs import MLP


def test_a_tag_is_detected_previewed_and_rolled_back(server, client, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KILN_URL", server.url)

    def kiln(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr()

    (tmp_path / "here.json").write_text(kiln("tags", "detect").out, "utf-16")  # as PowerShell's >
    kiln("tags", "register", "cli/here", str(tmp_path / "here.json"))
    compile_ = ["compile", str(MLP), "-t", "cli/here", "-o", str(tmp_path / "a.mlir")]
    kiln(*compile_)
    plan = kiln("tags", "register", "cli/here", "cuda -arch=sm_75", "--override", "--dry-run").out
    assert '+ arch: "sm_75"' in plan
    assert f"would be rebuilt: 1\n    {MLP}" in plan

    kiln("tags", "deprecate", "cli/here", "moved", "--if-revision", "1")
    assert kiln(*compile_).err == "kiln: warning: tag cli/here is deprecated: moved\n"
    assert kiln("tags", "diff", "cli/here@1").out.startswith('+ deprecated: "moved"')
    assert kiln("tags", "rollback", "cli/here", "1").out.startswith("# cli/here@3")
    assert "# alias of cli/here" in kiln("tags", "alias", "cli/there", "cli/here").out
    assert "tag.rollback" in kiln("audit", "--limit", "2").out
    assert kiln("projects", "limit", "cli", "--max-queued-jobs", "5").out == "cli  5  -\n"
