import os

import pytest

from tests.real import install
from tests.real.gitea import running_gitea
from tests.real.mastra import INSTRUCTIONS, running_mastra


def require(server, *homes):
    if not install.is_installed(*homes):
        stop = pytest.fail if os.environ.get("REQUIRE_REAL") == "1" else pytest.skip
        stop(f"needs a real {server}: `make test-real` installs it and runs these tests")


@pytest.fixture(scope="session")
def gitea_installed():
    """For a test that starts a Gitea of its own."""
    require("Gitea", install.gitea_home())


@pytest.fixture(scope="session")
def mastra_installed():
    """For a test that starts a Mastra server of its own."""
    require("Mastra server", install.node_home(), install.mastra_home())


@pytest.fixture(scope="session")
def gitea(gitea_installed):
    with running_gitea() as server:
        yield server


@pytest.fixture(scope="session")
def mastra(mastra_installed):
    with running_mastra() as server:
        yield server


@pytest.fixture(autouse=True)
def default_instructions(request):
    """The Mastra server is shared, so one test's prompt edit must not reach the next."""
    if "mastra" in request.fixturenames:
        request.getfixturevalue("mastra").set_instructions(INSTRUCTIONS)
