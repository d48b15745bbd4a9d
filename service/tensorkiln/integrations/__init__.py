"""Rules for build systems, as files that those systems read."""

from pathlib import Path

FILES = {
    system: Path(__file__).with_name(name)
    for system, name in {"make": "kiln.mk", "cmake": "Kiln.cmake", "bazel": "kiln.bzl"}.items()
}
