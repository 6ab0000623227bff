"""A real Gitea on loopback, with new data each time, and its accounts."""

import contextlib
import itertools
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.real import install, process
from tests.real.gitea_repository import Repository

_CONFIG = """\
WORK_PATH = {directory}

[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{public_host}:{port}/
LOCAL_ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true

[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000

[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true

; The default, RS256, generates a large key at the first start.
[oauth2]
JWT_SIGNING_ALGORITHM = HS256

[actions]
ENABLED = true
DEFAULT_ACTIONS_URL = self

; The default queue is polled, which delays every event by a second or more.
[queue]
TYPE = channel

[indexer]
ISSUE_INDEXER_TYPE = db

[repository]
DISABLE_MIGRATIONS = true

[service]
DISABLE_REGISTRATION = true

[cron.update_checker]
ENABLED = false
"""


@dataclass(frozen=True)
class User:
    """The name and password also log in at `Gitea.login_url`."""

    name: str
    password: str
    token: str


@contextlib.contextmanager
def running_gitea(port=None, public_host=process.HOST):
    """`public_host` is the name that Gitea calls itself in its replies. It listens on loopback whatever that is."""
    port = port or process.free_port()
    process.require_free(port)
    url = f"http://{process.HOST}:{port}"
    with tempfile.TemporaryDirectory(prefix="gitea-") as name:
        directory = Path(name)
        config = directory / "app.ini"
        config.write_text(_CONFIG.format(directory=directory, host=process.HOST, port=port, public_host=public_host))
        program, options = _launcher(directory)
        command = [program, "--config", config]
        log = directory / "server.log"

        def administer(*arguments):
            done = subprocess.run([*command, "admin", *arguments], capture_output=True, text=True, **options)
            if done.returncode:
                raise RuntimeError(f"gitea admin failed:\n{done.stdout}{done.stderr}")

        with (
            process.serving([*command, "web"], f"{url}/api/healthz", log, **options),
            process.client(f"{url}/api/v1") as client,
        ):
            yield Gitea(url, client, administer, log)


def _launcher(directory):
    """The program, and the options with which to start it."""
    program = install.gitea_home() / "bin/gitea"
    account = pwd.getpwuid(os.getuid())
    options = {}
    if account.pw_uid == 0:
        # Gitea will not run as root. It runs as nobody, who cannot read root's cache and so needs a copy.
        account = pwd.getpwnam("nobody")
        program = shutil.copy(program, directory)
        for path in (directory, *directory.iterdir()):
            os.chown(path, account.pw_uid, account.pw_gid)
        options = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    search_path = os.pathsep.join([os.defpath, str(install.gitea_home() / "bin")])
    environment = {"HOME": str(directory), "USER": account.pw_name, "PATH": search_path}
    return program, {"cwd": directory, "env": environment, **options}


class Gitea:
    def __init__(self, url, client, administer, log):
        self.url = url
        self.api_url = f"{url}/api/v1"
        self.login_url = f"{url}/user/login"
        self.log = log
        self._client = client
        self._administer = administer
        self._numbers = itertools.count(1)
        self.owner = self.create_user("dev")

    def request(self, method, path, token=None, **options):
        """The reply, whatever its status. It is asked as the owner unless a token is given."""
        headers = {"Authorization": f"token {token or self.owner.token}"}
        return self._client.request(method, path, headers=headers, **options)

    def call(self, method, path, token=None, **options):
        return process.checked(self.request(method, path, token, **options))

    def create_user(self, name=None):
        name = name or f"user-{next(self._numbers)}"
        password = secrets.token_hex(12)
        details = ["--username", name, "--password", password, "--email", f"{name}@example.com"]
        self._administer("user", "create", *details, "--must-change-password=false")
        return User(name, password, self._new_token(name, password, ["all"]))

    def create_token(self, user, *scopes):
        """Scopes are Gitea's, such as `read:repository` and `write:issue`."""
        return self._new_token(user.name, user.password, scopes)

    def create_repository(self, private=True):
        """A new repository of the owner's, with a README on `main`."""
        wanted = {"name": f"agent-{next(self._numbers)}", "private": private, "default_branch": "main"}
        created = self.call("POST", "/user/repos", json={**wanted, "auto_init": True})
        return Repository(self, self.owner, created)

    def _new_token(self, name, password, scopes):
        wanted = {"name": f"token-{next(self._numbers)}", "scopes": scopes}
        response = self._client.post(f"/users/{name}/tokens", json=wanted, auth=(name, password))
        return process.checked(response)["sha1"]
