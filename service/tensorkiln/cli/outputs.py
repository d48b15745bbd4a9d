"""Which outputs one `kiln compile` makes: OUT may hold {name} and {target}."""

import errno
import re
from dataclasses import dataclass
from pathlib import Path

from tensorkiln.errors import ArgumentError

_NAME, _TARGET = "{name}", "{target}"


@dataclass(frozen=True)
class Output:
    files: list[Path]
    target: str
    path: Path


def is_config(target: str) -> bool:
    return target.lstrip().startswith("{") or " -" in target


def plan_outputs(files: list[Path], targets: list[str], pattern: str) -> list[Output]:
    """With {name}, each file is a program of its own. Only a pattern's folders may be new."""
    targets = list(dict.fromkeys(targets))
    if len(targets) > 1 and _TARGET not in pattern:
        raise ArgumentError(f"with several targets, OUT must hold {_TARGET}")
    if _TARGET in pattern and any(map(is_config, targets)):
        raise ArgumentError(f"{_TARGET} stands for a tag's name, and a config has none")
    programs = [[file] for file in dict.fromkeys(files)] if _NAME in pattern else [files]
    outputs = [
        Output(program, target, _filled(pattern, {_NAME: program[0].stem, _TARGET: target}))
        for program in programs
        for target in targets
    ]
    taken = {file.resolve(): "is also an input" for file in files}
    for output in outputs:
        if clash := taken.get(real := output.path.resolve()):
            raise ArgumentError(f"{output.path} {clash}")
        taken[real] = f"would be written for both {output.files[0]} and another file"
    folder = Path(pattern).parent
    if outputs[0].path == Path(pattern) and not folder.is_dir():
        raise OSError(errno.ENOENT, "No such folder", str(folder))
    return outputs


def _filled(pattern: str, fields: dict[str, str]) -> Path:
    return Path(re.sub("|".join(map(re.escape, fields)), lambda found: fields[found[0]], pattern))
