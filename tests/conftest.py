import os

import hypothesis
import pytest

from tensorkiln import Client
from tests.support.building import Compiler
from tests.support.server import Server

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs everything, so there a skip would hide a broken check."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and "may_skip" not in item.keywords:
        report.outcome, report.longrepr = "failed", f"in CI, {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so a test may add to its state but not stop it or close it with a token."""
    with Server(tmp_path_factory.mktemp("server"), max_source_bytes=32 << 20) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def compiler():
    made = Compiler()
    yield made
    made.sandbox.close()
