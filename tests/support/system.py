"""Programs that pip cannot install."""

import shutil

import pytest


def require(found, remedy):
    if not found:
        pytest.skip(f"needs {remedy}")
    return found


def program(name, package):
    return require(shutil.which(name), f"{name}, from {package}")
