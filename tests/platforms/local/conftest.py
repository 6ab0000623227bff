import pytest

from tests.real import install, runners
from tests.real.conftest import require
from tests.support.project import Project


@pytest.fixture
def plain_pytest(tmp_path):
    return Project(tmp_path, "pytest")


@pytest.fixture
def full_pytest(tmp_path):
    """With the common plugins, in a Python that does not have the gate."""
    require("pytest with its plugins", install.runners_home())
    return Project(tmp_path, "pytest", runners.python_environment(tmp_path))


@pytest.fixture
def promptfoo(tmp_path):
    require("promptfoo", install.node_home(), install.promptfoo_home())
    return Project(tmp_path, "promptfoo", runners.promptfoo_environment(tmp_path))


@pytest.fixture
def script(tmp_path):
    return Project(tmp_path, "command")
