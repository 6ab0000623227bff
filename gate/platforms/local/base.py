"""The base commit's checkout, made ready to run, and the doubts about whether it ran the base's code.

A base that secretly runs the change fails wherever the change fails, and so would excuse every break.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case
from gate.platforms.local import injection
from gate.platforms.local.results import JsonLines, Record, exit_in_words
from gate.platforms.local.workspace import LocalOptions, Workspace
from gate.runtime.process import Launch, Process

_MANIFEST = re.compile(
    r"package\.json|npm-shrinkwrap\.json|.*[.-]lock(b|\.json|\.ya?ml|\.toml)?|pylock.*\.toml|pyproject\.toml|Pipfile"
    r"|setup\.(py|cfg)|.*(requirements|constraints).*\.(txt|in)|environment\.ya?ml|go\.(mod|sum)|Cargo\.toml|Gemfile"
)
"""The path of a file that says which dependencies are installed ends with this."""
_PROSE = re.compile(r"docs/.*\.(md|rst|png|svg)|(.*/)?(README|CHANGELOG|LICENSE|CONTRIBUTING)[^/.]*(\.(md|rst|txt))?")
_JOB_FILE = re.compile(r"\.(github|gitea)/.*")
_ACTIVATES_ITS_OWN = re.compile(r"\b(uv|poetry|pdm|pipenv) run\b")
_SETTINGS_FILES = (".env", ".env.local", ".env.test")
_SHARED = ("node_modules", "site-packages", ".git", *_SETTINGS_FILES)
_NO_INPUT = re.compile(
    r"__pycache__|node_modules|.*\.(pyc|egg-info|log|swp|tsbuildinfo)|\.[\w-]*cache|\.env(\..*)?|htmlcov|\.coverage"
    r"|\.(DS_Store|idea|vscode|direnv|hypothesis|tox|nox|deepeval|promptfoo|turbo)"
)
"""Names of caches, installs, logs and editors' files. The base does as well without them."""
_MOST_QUOTED = 3

_OWN_INSTALL = (
    "Set `setup-command` to what installs and builds the project inside the base's checkout, such as `npm ci`, "
    "`uv sync`, or `python -m venv .venv && .venv/bin/pip install -r requirements.txt`."
)


class _Observation(Record):
    """A line that a watcher in the base's Python or Node wrote."""

    kind: Literal["leak", "read", "connect", "listen"]
    value: str


class Base:
    # These are known once it is open.
    _top: Path
    """The top of the change's repository."""
    _base_top: Path
    _folder: Path
    """Where the base's command runs."""
    _changed: Sequence[str]
    _built: Sequence[str]
    _watchers: Path
    """The folder of the programs that watch the base's processes."""
    _observations: JsonLines[_Observation]

    def __init__(self, workspace: Workspace, options: LocalOptions) -> None:
        self._workspace, self._options = workspace, options
        self._root = workspace.root.resolve()
        self._stack = AsyncExitStack()
        self._opened = False
        self._failure: GateError | None = None
        self._packages: set[tuple[Path, int]] | None = None

    async def open(self, commit: str) -> None:
        """Checks the commit out and sets it up, the first time. A failure is final."""
        if self._failure:
            raise self._failure
        if self._opened:
            return
        try:
            await self._set_up(commit)
        except GateError as error:
            self._failure = error
            raise
        self._opened = True

    async def close(self) -> None:
        await self._stack.aclose()

    def launch(self, line: str) -> Launch:
        """The line as the base runs it: with paths that lead into its checkout, and under the watchers."""
        launch = self._moved(line, only_existing=True)
        if self._options.setup_command:
            launch = injection.on_path(launch, self._folder / ".venv/bin")
        else:
            # uv would otherwise install the base's project into the environment that the change runs in.
            launch = injection.with_variables(launch, UV_NO_SYNC="1")
        launch = injection.into_python(launch, "sitecustomize.py", self._watchers)
        return injection.into_node(launch, "watch.cjs", self._watchers)

    def doubt(self) -> Finding | None:
        """Why a failure of the base, in the runs so far, does not show that the change is innocent."""
        seen: dict[str, set[str]] = {"leak": set(), "read": set(), "connect": set(), "listen": set()}
        for observation in self._observations.read():
            seen[observation.kind].add(observation.value)
        if seen["leak"]:
            leaks = [path.removeprefix(f"{self._top}/") for path in seen["leak"]]
            return _doubt("The base's run read files of the change.", _OWN_INSTALL, leaks)
        manifests = [path for path in self._changed if is_manifest(path)]
        if manifests and not self._options.setup_command:
            cause = "The change edits its dependencies, and the base ran with the new ones too."
            return _doubt(cause, _OWN_INSTALL, manifests)
        if lacking := [path for path in self._built if self._lacks(path)]:
            cause = "The workspace has files that git does not hold, and the base ran without them."
            remedy = "If the suite needs them, build or fetch them in `setup-command` too. If not, delete them."
            return _doubt(cause, remedy, lacking)
        unread = [
            path
            for path in set(self._changed) - seen["read"]
            if (self._base_top / path).exists()
            and not (is_prose(path) or _JOB_FILE.fullmatch(path) or is_manifest(path))
        ]
        if unread and seen["connect"] - seen["listen"]:
            cause = (
                "The base's run called a server on this machine that it did not start, and never read these changed "
                "files. That server may be running the change."
            )
            return _doubt(
                cause, "If it serves the agent, start it in `command`, so that each side has its own.", unread
            )
        return None

    def _lacks(self, path: str) -> bool:
        is_environment = (self._top / path / "pyvenv.cfg").exists()
        return not (is_environment or _NO_INPUT.fullmatch(PurePosixPath(path).name) or (self._base_top / path).exists())

    def _installed_packages(self) -> set[tuple[Path, int]]:
        """The packages of each Python on the job's PATH, with the time at which each was installed."""
        prefixes = {Path(folder).parent for folder in os.get_exec_path(self._workspace.environment)}
        records = [path for prefix in prefixes for path in prefix.glob("lib/python*/*-packages/*.dist-info")]
        return {(path, path.stat().st_mtime_ns) for path in records}

    def check_packages(self) -> None:
        """Raises if the base has changed the Python packages of the job. No later run would be the change's."""
        if self._packages is not None and self._packages != self._installed_packages():
            cause = "Setting up or running the base changed the Python packages that the change runs with."
            raise GateError(Reason.BASE_UNTRUSTED, cause=cause, remedy=_OWN_INSTALL)

    async def _set_up(self, commit: str) -> None:
        workspace = self._workspace
        self._built = await workspace.built_files()
        checkout = await self._stack.enter_async_context(workspace.checkout(commit))
        self._top, self._changed = checkout.workspace_top.resolve(), checkout.changed
        self._base_top, self._folder = checkout.top.resolve(), checkout.folder.resolve()
        if not self._folder.is_dir():
            cause = "The base commit does not have the folder in which the suite runs."
            raise GateError(
                Reason.BASE_UNAVAILABLE,
                cause=cause,
                remedy="Merge the suite first, with its failing cases in `quarantine`.",
            )
        self._packages = self._installed_packages()
        self._borrow()
        self._place_watchers()
        if self._options.setup_command:
            await self._run_setup(self._options.setup_command)

    def _place_watchers(self) -> None:
        self._watchers = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="eval-gate-"))).resolve()
        log = self._watchers / "observations.jsonl"
        self._observations = JsonLines(log, _Observation)
        environments = [path.parent.name for path in self._root.glob("*/pyvenv.cfg")]
        settings = {
            "change": str(self._top),
            "base": str(self._base_top),
            "shared": [*_SHARED, *environments],
            "changed": list(self._changed),
            "log": str(log),
        }
        (self._watchers / "watch.json").write_text(json.dumps(settings), encoding="utf-8")

    async def _run_setup(self, line: str) -> None:
        self._workspace.log.line("Running `setup-command` in the base's checkout")
        launch = self._moved(line, only_existing=False)
        # Outside a virtual environment, pip would replace the packages that the change runs with.
        launch = injection.with_variables(launch, PIP_REQUIRE_VIRTUALENV="1")
        async with Process(launch, self._workspace.show_output) as process, self._workspace.deadline.guard():
            code = await process.wait()
        if code:
            cause = f"`setup-command` {exit_in_words(code)} in the base's checkout."
            raise GateError(
                Reason.BASE_UNTRUSTED, cause=cause, remedy=_OWN_INSTALL, said=self._workspace.quote(process.output)
            )
        self.check_packages()

    def _moved(self, line: str, *, only_existing: bool) -> Launch:
        """Points each path into the workspace at the base. With `only_existing`, one that the base lacks stays."""
        path = re.compile(rf"(?<![\w.-]){re.escape(str(self._top))}(?![\w.-])([^\s:;'\"]*)")

        def move(match: re.Match[str]) -> str:
            moved = f"{self._base_top}{match[1]}"
            return match[0] if only_existing and not Path(moved).exists() else moved

        environment = {name: path.sub(move, value) for name, value in self._workspace.environment.items()}
        line = path.sub(lambda match: f"{self._base_top}{match[1]}", line)
        return Launch(line, self._folder, environment | {"PWD": str(self._folder)})

    def _borrow(self) -> None:
        """Links what git does not hold into the base: the `.env` files, and without a set-up what is installed."""
        command = self._options.command or ""
        for folder in self._project_folders():
            own = self._top / folder.relative_to(self._base_top)
            for name in _SETTINGS_FILES:
                if (own / name).is_file() and not self._is_changed(own / name):
                    _link(folder / name, own / name)
            if self._options.setup_command:
                continue
            if (own / "node_modules").is_dir() and not (folder / "node_modules").exists():
                self._mirror(own / "node_modules", folder / "node_modules")
            for environment in (path.parent for path in own.glob("*/pyvenv.cfg")):
                # Only where the command asks for it: a Makefile that finds one may install into it.
                if environment.name in command or _ACTIVATES_ITS_OWN.search(command):
                    _link(folder / environment.name, environment)

    def _is_changed(self, path: Path) -> bool:
        return path.relative_to(self._top).as_posix() in self._changed

    def _project_folders(self) -> Iterator[Path]:
        for folder, _, files in os.walk(self._base_top):
            if {"package.json", "pyproject.toml"} & set(files) or Path(folder) in (self._base_top, self._folder):
                yield Path(folder)

    def _mirror(self, source: Path, mirror: Path) -> None:
        """A `node_modules` of links, in which the repository's own packages are the base's."""
        mirror.mkdir()
        for entry in source.iterdir():
            if entry.is_symlink():
                target = entry.readlink()
                if target.is_relative_to(self._top):
                    target = self._base_top / target.relative_to(self._top)
                # A relative link now leads into the base by itself, unless it leaves the repository.
                leaves = not entry.resolve().is_relative_to(self._top)
                (mirror / entry.name).symlink_to(entry if leaves else target)
            elif entry.is_dir() and (entry.name == ".bin" or entry.name.startswith("@")):
                self._mirror(entry, mirror / entry.name)
            elif entry.name not in (".cache", ".vite"):
                (mirror / entry.name).symlink_to(entry)


def is_prose(path: str) -> bool:
    return bool(_PROSE.fullmatch(path))


def is_manifest(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_MANIFEST.fullmatch(name) or re.search(r"(^|/)requirements/.*\.(txt|in)$", path))


def under_the_changes_keys(base: dict[str, Case], change: dict[str, Case]) -> dict[str, Case]:
    """Finds each of the base's cases on the change: by its identity, else by its content, else by its name."""
    identities: list[Callable[[Case], str | None]] = [
        lambda case: case.history_key,
        lambda case: case.fingerprint,
        lambda case: case.name,
    ]
    found: dict[str, Case] = {}
    unclaimed = dict(change)
    for identity in identities:
        candidates: dict[str | None, list[Case]] = {}
        for case in reversed(unclaimed.values()):
            candidates.setdefault(identity(case), []).append(case)
        for id, case in base.items():
            if id not in found and identity(case) and candidates.get(identity(case)):
                same = unclaimed.pop(candidates[identity(case)].pop().key)
                found[id] = replace(case, key=same.key, lasting_key=same.lasting_key)
    # A removed case's numbered id may now be another's.
    return {id: found.get(id) or replace(case, key=case.history_key) for id, case in base.items()}


def on_the_base(found: Finding) -> Finding:
    remedy = (
        "If this change adds or moves the suite, or the base is broken, merge with the failing cases in `quarantine`. "
        "If the base lacks an install or a build, put that in `setup-command`."
    )
    return replace(
        found, reason=Reason.BASE_UNTRUSTED, cause=f"The base could not be run. {found.cause}", remedy=remedy
    )


def nothing_passed() -> Finding:
    cause = "No case passed on the base, so it may lack something that git does not hold, such as a build."
    return _doubt(cause, _OWN_INSTALL)


def _doubt(cause: str, remedy: str, paths: Iterable[str] = ()) -> Finding:
    return finding(Reason.BASE_UNTRUSTED, *sorted(paths)[:_MOST_QUOTED], cause=cause, remedy=remedy)


def _link(link: Path, target: Path) -> None:
    if not os.path.lexists(link):
        link.symlink_to(target)
