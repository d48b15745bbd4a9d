"""Programs that pip cannot install."""

import os
import shutil

import pytest


def require(found, remedy):
    """Skip without it; but in CI, which installs everything, a skip would hide a broken check."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {remedy}")
    return found


def program(name, package):
    return require(shutil.which(name), f"{name}, from {package}")
