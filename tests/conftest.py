import contextlib
import itertools
import os
import sys

import pytest
from hypothesis import settings

from gate.forge.github import client
from tests.support import loopback
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# httpcore looks for this optional module at every request, and each failed import searches the whole path.
sys.modules.setdefault("sniffio", None)

SLOW_FILES = (
    "tests/real/",
    "tests/test_container.py",
    "test_native_install.py",
    "_sdk.py",
    "_sdks.py",
    "local/test_command.py",
    "commands/test_history.py",
    "test_history_command.py",
    "test_history_over_time.py",
)
"""Those that need a real server or tool, start many processes, or play long sequences of jobs."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # A real process takes ten times as long as the same check on simulated time.
        starts_process = "real" in item.fixturenames and "virtual" not in item.fixturenames
        if starts_process or any(part in item.nodeid.partition("::")[0] for part in SLOW_FILES):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def audit_sockets():
    sys.addaudithook(loopback.audit)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The gate survives a refused connection, so the attempt itself must fail the test."""
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    yield
    refused, loopback.REFUSED[:] = list(loopback.REFUSED), []
    assert not refused


@pytest.fixture
def real(tmp_path):
    """Makes worlds in which the gate is a real process, started through entrypoint.py."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(suite="PPP", platform="chatvia", **options):
            return stack.enter_context(World(tmp_path / str(next(numbers)), platform, suite, **options))

        yield make


@pytest.fixture
def virtual(real, monkeypatch):
    """Makes worlds in which the gate runs in this process, on simulated time."""
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0))
    return lambda *arguments, **options: real(*arguments, virtual=True, **options)
