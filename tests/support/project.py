"""A git repository with an eval suite, and the ways to run a local platform on it."""

import asyncio
import io
import json
import os
import subprocess
import sys
import textwrap
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from gate import platforms
from gate.model.run import RunRequest
from gate.model.target import Revision, Target
from gate.model.text import Redactor
from gate.platforms.local.workspace import LocalOptions, Workspace
from gate.runtime.deadline import Deadline
from gate.runtime.log import Log
from tests.support.world import GUARDED_PYTHON, ROOT

IDENTITY = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "commit.gpgsign=false", "-c", "gc.auto=0"]
IGNORED = "__pycache__/\n.pytest_cache/\nnode_modules/\n.venv/\ndist/\n.env\n"


def own_python(home):
    """The Python that runs these tests, which has pytest."""
    programs = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return {"PATH": programs, "HOME": str(home), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@dataclass
class Gated:
    code: int
    log: str
    report: dict

    @property
    def outcome(self):
        return self.report["verdict"], self.report["reason"]

    @property
    def suite(self):
        return self.report["suites"][0]

    @property
    def cases(self):
        return {case["name"].rpartition("::")[2]: case for case in self.suite["cases"]}

    @property
    def grades(self):
        """For each case its remark, or else its outcome."""
        return {name: case["remark"] or case["outcome"] for name, case in self.cases.items()}


class Project:
    """Its code can append a line to the file in $CALLS, to show what ran and how often."""

    def __init__(self, folder, platform, environment=None):
        self.folder, self.platform, self.root, self.temp = folder, platform, folder / "shop", folder / "temp"
        self.root.mkdir(parents=True, exist_ok=True)
        self.temp.mkdir()
        self.environment = (environment or own_python(folder)) | {"CALLS": f"{folder}/calls", "TMPDIR": str(self.temp)}
        (folder / "calls").touch()
        self.git("init", "--quiet", "--initial-branch", "main")
        self.write({".gitignore": IGNORED})

    def git(self, *arguments):
        return subprocess.check_output(["git", *IDENTITY, *arguments], cwd=self.root, text=True).strip()

    def write(self, files):
        """A content of None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_text(textwrap.dedent(content), encoding="utf-8")

    def replace(self, name, old, new):
        content = (self.root / name).read_text(encoding="utf-8")
        assert old in content
        (self.root / name).write_text(content.replace(old, new), encoding="utf-8")

    def commit(self, files=()):
        self.write(dict(files))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Edit the shop")
        return self.git("rev-parse", "HEAD")

    def shell(self, line):
        subprocess.run(line, shell=True, cwd=self.root, env=self.environment, check=True, capture_output=True)

    @property
    def calls(self):
        return Counter((self.folder / "calls").read_text().splitlines())

    def spawn(self, cwd=".", **settings):
        given = {"platform": self.platform, "details": "full", "json_report": self.folder / "report.json", **settings}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
        command = [*GUARDED_PYTHON, ROOT / "tests/support/command.py", "run", *flags]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root / cwd, env=self.environment, text=True, **streams)

    def finish(self, process):
        log, errors = process.communicate(timeout=600)
        assert not errors, errors
        assert not [path for path in self.temp.iterdir() if path.name.startswith("eval-gate")]
        return Gated(process.returncode, log, json.loads((self.folder / "report.json").read_bytes()))

    def gate(self, **settings):
        return self.finish(self.spawn(**settings))

    def compare(self, **settings):
        """Judges the working tree against main, by the regression rule alone."""
        return self.gate(**{"max_regressions": 0, "base_ref": "main", "min_pass_rate": 0, **settings})

    def repeat(self, names, repeats, command=None):
        """A whole run, and then one that repeats the cases whose names end like these."""

        async def both():
            log = Log(io.StringIO(), Redactor([]), actions=False, live=False, colour=False, debug=False)
            workspace = Workspace(self.root, self.environment, log, Deadline(600), True, None, None, None)
            target = Target(options=LocalOptions(command))
            async with aclosing(platforms.load(self.platform)(target, workspace)) as adapter:
                first = await (await adapter.start(RunRequest(), Revision())).wait(lambda _: None)
                assert not first.finding, first.finding
                (self.folder / "calls").write_text("")
                keys = tuple(case.key for case in first.cases if case.name.endswith(tuple(names)))
                assert len(keys) == len(names), [case.name for case in first.cases]
                again = await (await adapter.start(RunRequest(keys, repeats), Revision())).wait(lambda _: None)
                assert not again.finding, again.finding
                return first, again

        return asyncio.run(both())
