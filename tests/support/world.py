"""A platform, GitHub and a runner's workspace, and the ways to run the gate among them."""

import contextlib
import io
import json
import os
import pty
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from gate.main import main
from gate.runtime.signals import Signals
from gate.simulator.agent import Agent, Exchange
from gate.simulator.chatvia import Chatvia
from gate.simulator.server import Reply, Server
from tests.support import github, mastra, vapi
from tests.support.elevenlabs import ElevenLabs
from tests.support.responsecx import ResponseCX
from tests.support.retell import Retell
from tests.support.virtual_time import VirtualTime

ROOT = Path(__file__).resolve().parents[2]
GUARDED_PYTHON = [sys.executable, "-I", "-u", str(ROOT / "tests/support/loopback.py")]
AGENT = "a3f9c2e17b4d08"
SIMULATORS = {
    "chatvia": Chatvia,
    "responsecx": ResponseCX,
    "elevenlabs": ElevenLabs,
    "retell": Retell,
    "vapi": vapi.Vapi,
    "mastra": mastra.Mastra,
}
_RESULTS = {"P": "pass", "F": "fail", "?": "outage", "-": "lost", "~": "partial"}


def cases(marks, **fields):
    """One case for each mark: P passes, F fails, ~ is partial, ? meets an outage and - gets no result."""
    return [Exchange(f"Case {number}", _RESULTS[mark], **fields) for number, mark in enumerate(marks, 1)]


def repository(private=True):
    return {"id": github.REPOSITORY_ID, "full_name": github.REPOSITORY, "private": private, "default_branch": "main"}


def pull_request(sha=github.HEAD, head_repository=github.REPOSITORY, author="dev"):
    head = {"sha": sha, "ref": "feature", "repo": {"full_name": head_repository}}
    base = {"ref": "main", "repo": {"full_name": github.REPOSITORY}}
    return {"number": 7, "pull_request": {"number": 7, "head": head, "base": base, "user": {"login": author}}}


class Front:
    """Stands before an app: records each request, and lets faults answer in the app's place."""

    def __init__(self, app, now):
        self.app, self._now = app, now
        self.requests, self.times, self._faults = [], [], []

    def __call__(self, request):
        self.requests.append(request)
        self.times.append(self._now())
        for fault in self._faults:
            if fault["times"] and re.search(fault["pattern"], f"{request.method} {request.path}"):
                fault["times"] -= 1
                answer = fault["answer"]
                return answer if isinstance(answer, Reply) else answer(request, self.app)
        return self.app(request)

    def fault(self, pattern, answer, times=-1):
        """`answer` is a Reply, or a function of the request and the app. By default it holds for good."""
        self._faults.append({"pattern": pattern, "answer": answer, "times": times})

    def edit(self, pattern, change):
        """Let `change` alter the JSON of each true reply in place."""

        def edited(request, app):
            reply = app(request)
            change(reply.data)
            return reply

        self.fault(pattern, edited)

    def count(self, pattern):
        return sum(bool(re.search(pattern, f"{each.method} {each.path}")) for each in self.requests)


def drop(request, app):
    raise ConnectionResetError


def after_acting(answer):
    """The request takes effect, but its reply is replaced."""

    def fault(request, app):
        app(request)
        return answer if isinstance(answer, Reply) else answer(request, app)

    return fault


def html(status):
    return Reply(status, headers={"Content-Type": "text/html"}, chunks=[b"<html><h1>Gateway</h1></html>"])


@dataclass
class Ran:
    code: int
    log: str
    outputs: dict
    summary: str

    @property
    def outcome(self):
        return self.code, self.outputs["verdict"], self.outputs["reason"]

    @property
    def counts(self):
        return tuple(int(self.outputs[name]) for name in ("passed", "failed", "ungraded"))

    @property
    def warnings(self):
        return [line for line in self.log.splitlines() if line.startswith("::warning")]


class World(contextlib.ExitStack):
    """With `virtual`, the gate runs in this process on simulated time. Without, it is a real process."""

    def __init__(self, folder, platform="chatvia", suite=(), *, virtual=False, tls=None):
        super().__init__()
        self.platform, self.folder, self.workspace = platform, folder, folder / "workspace"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.clock = VirtualTime() if virtual else None
        self.now, self.sleep = (self.clock.now, self.clock.sleep) if virtual else (time.time, time.sleep)
        self.agent = Agent(cases(suite) if isinstance(suite, str) else suite)
        self.simulator, self.front, self.url = self.serve(platform, {AGENT: self.agent}, tls)
        self.github = github.GitHub()
        self.github_front = Front(self.github, self.now)
        self.github.url = self.enter_context(Server(self.github_front, tls)).url
        self.env = {"GITHUB_RUN_ID": "500"}
        self.on("pull_request", pull_request(), ref="refs/pull/7/merge")
        if self.clock:
            self.callback(self.clock.close)

    def serve(self, platform, agents, tls=None):
        simulator = SIMULATORS[platform](agents, f"17|{platform}Kx9fT2mQ7vLp4Rz8Wc3Yb6Nd", self.now, self.sleep)
        front = Front(simulator, self.now)
        return simulator, front, self.enter_context(Server(front, tls)).url

    def store_artifacts(self):
        self.github.blob_url = self.enter_context(Server(self.github.blobs)).url

    def on(self, event, payload=(), *, ref="refs/heads/main", sha=github.MERGE, private=True):
        (self.folder / "event.json").write_text(json.dumps({"repository": repository(private), **dict(payload)}))
        self.env |= {"GITHUB_EVENT_NAME": event, "GITHUB_REF": ref, "GITHUB_SHA": sha}

    def settings(self, inputs):
        usual = {"platform": self.platform, "agent-id": AGENT, "base-url": self.url, "api-key": self.simulator.key}
        usual |= {"suite-id": vapi.SUITE} if self.platform == "vapi" else {}
        usual |= {"suite-id": mastra.DATASET, "pass-when": mastra.PASS_WHEN} if self.platform == "mastra" else {}
        given = usual | {name.replace("_", "-"): value for name, value in inputs.items()}
        return {name: str(value) for name, value in given.items() if value is not None}

    def environment(self, inputs):
        for name in ("output", "summary"):
            (self.folder / name).write_bytes(b"")
        settings = self.settings({"github-token": self.github.token, **inputs})
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": github.REPOSITORY,
            "GITHUB_API_URL": self.github.url + self.github.prefix,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_WORKSPACE": str(self.workspace),
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_OUTPUT": str(self.folder / "output"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            **{f"INPUT_{name.upper()}": value for name, value in settings.items()},
            **self.env,
        }

    def flags(self, command, inputs):
        settings = self.settings(inputs)
        env = {f"{self.platform.upper()}_API_KEY": settings.pop("api-key", "")}
        return [command, *(f"--{name}={value}" for name, value in settings.items())], env

    def action(self, **inputs):
        if self.clock:
            return self.in_process(None, self.environment(inputs), self.clock.new_loop)
        return self.finish(self.spawn(**inputs))

    def native(self, **inputs):
        """The native action, with these inputs alone. It is always a real process."""
        given = {name.replace("_", "-"): str(value) for name, value in inputs.items()}
        variables = {name: value for name, value in self.environment({}).items() if not name.startswith("INPUT_")}
        variables["EVAL_GATE_INPUTS"] = json.dumps({"github-token": self.github.token, **given})
        return self.finish(self._popen([*GUARDED_PYTHON, ROOT / "entrypoint.py"], variables))

    def cli(self, command="run", *arguments, env=(), terminal=True, **inputs):
        argv, variables = self.flags(command, inputs)
        argv, variables = [*argv, *arguments], variables | dict(env)
        if self.clock:
            return self.in_process(argv, variables, self.clock.new_loop, terminal)
        return self.finish(
            self._popen([*GUARDED_PYTHON, str(ROOT / "tests/support/command.py"), *argv], variables, terminal)
        )

    def spawn(self, *wrappers, **inputs):
        return self._popen([*GUARDED_PYTHON, *wrappers, ROOT / "entrypoint.py"], self.environment(inputs))

    def finish(self, process):
        log, errors = process.communicate(timeout=60)
        assert not errors, errors.decode()
        return self._ran(process.returncode, log.decode())

    def in_process(self, argv, env, new_loop, terminal=False):
        log = io.StringIO()
        with contextlib.chdir(self.workspace):
            code = main(argv, {"RUNNER_DEBUG": "1", **env}, log, Signals(), new_loop, has_terminal=terminal)
        return self._ran(code, log.getvalue())

    def write(self, name, content):
        (self.workspace / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, name):
        return (self.workspace / name).read_text(encoding="utf-8")

    @property
    def starts(self):
        return len(self.simulator.runs)

    @property
    def comment(self):
        [comment] = self.github.comments
        return comment["body"]

    def everything_written(self, ran):
        files = [path.read_text(encoding="utf-8") for path in self.workspace.rglob("*") if path.is_file()]
        posted = [each.body.decode() for each in self.github_front.requests]
        comments = [each["body"] for each in self.github.comments]
        return "\n".join([ran.log, ran.summary, *ran.outputs.values(), *files, *posted, *comments])

    def _popen(self, command, env, terminal=False):
        stdin = subprocess.DEVNULL
        if terminal:
            keyboard, stdin = pty.openpty()
            self.callback(os.close, keyboard)
            self.callback(os.close, stdin)
        process = subprocess.Popen(
            command, env=env, cwd=self.workspace, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.callback(process.kill)
        return process

    def _ran(self, code, log):
        assert "Traceback" not in log, log
        output, summary = (
            path.read_text(encoding="utf-8") if path.exists() else ""
            for path in (self.folder / "output", self.folder / "summary")
        )
        outputs = {name: value for name, _, value in re.findall(r"([\w-]+)<<(\w+)\n(.*?)\n\2\n", output, re.DOTALL)}
        return Ran(code, log, outputs, summary)
