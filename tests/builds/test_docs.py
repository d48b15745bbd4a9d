"""The manual's commands, run as a reader would: a page at a time, in order, in one folder.

A block with a title is saved under that name, and `sh` and `python` blocks must succeed. In a
`console` block each line after a command must be in its output, and the command must fail if one
of them is an error. Other blocks, `shell` among them, are not run.
"""

import re
import shutil

import pytest

from tests.support.programs import ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


@pytest.mark.system
@pytest.mark.parametrize("page", ["tutorial", "build-systems", "cli", "sdk", "speed"])
def test_a_page_s_commands_work(page, run, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for tool in ("make", "cmake", "gcc"):
        run(tool, "--version")
    blocks = BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text())
    assert {"sh", "python"} & {language for language, _, _ in blocks}
    for language, title, text in blocks:
        if title:
            (tmp_path / title).write_text(text)
        elif language == "sh":
            run("bash", "-euc", text)
        elif language == "python":
            run("python", "-c", text)
        elif language == "console":
            for step in f"\n{text}".split("\n$ ")[1:]:
                command, *lines = step.splitlines()
                output = run("bash", "-c", command, fails=any("error: " in line for line in lines))
                assert all(line in output for line in lines), output
