"""What the local platforms share: one process for each run, on the change or on the base."""

import asyncio
import json
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self, cast

from gate.model.reason import Finding, GateError, Reason, finding
from gate.model.run import Case, Outcome, Run, RunRequest
from gate.model.target import Capabilities, Options, Revision, Target
from gate.model.text import plural
from gate.platforms.interface import Plan
from gate.platforms.local import injection
from gate.platforms.local.base import Base, is_manifest, nothing_passed, on_the_base, under_the_changes_keys
from gate.platforms.local.results import JsonLines, Listing, Row, exit_in_words
from gate.platforms.local.workspace import LocalOptions, Workspace
from gate.runtime.deadline import CUT_SHORT, now
from gate.runtime.process import Launch, Process

_MOST_REPEATS = 100
_NOT_FOUND = 127
"""The shell's exit code for a program that does not exist."""
_SHORTEST_GAP, _LONGEST_GAP = 0.2, 5
"""Seconds between looks at the results. The gap grows with the run, so that a long one does not fill the log."""
_MAY_HOLD_CASES = re.compile(
    r"(?!\.github/|\.gitea/).*(test|eval|case|promptfoo|\.(ya?ml|jsonl?|[ct]sv|xlsx)$)", re.IGNORECASE
)

Watcher = Callable[[Run], bool]
"""Is told of a run's progress, and says whether to stop it."""


class LocalHandle:
    """The process lives only within `wait`."""

    def __init__(self, execute: Callable[[Watcher], Awaitable[Run]]) -> None:
        self._execute = execute
        self.run = Run()
        self.cancelled: bool | None = True

    @property
    def unfinished(self) -> bool:
        return not self.run.finished and not self.run.finding

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def read(self) -> Run:
        return self.run

    async def wait(self, on_progress: Callable[[Run], None], decided: Callable[[Run], bool] | None = None) -> Run:
        def watch(run: Run) -> bool:
            self.run = run
            on_progress(run)
            return bool(decided and run.cases and decided(run))

        try:
            self.run = await self._execute(watch)
            on_progress(self.run)
        except GateError as error:
            found = error.finding
            if found.reason in CUT_SHORT:
                cause = f"{found.cause} The command was stopped after {plural(len(self.run.cases), 'result')}."
                found = replace(found, cause=cause)
            self.run = replace(self.run, finding=found)
        return self.run

    def wake(self) -> None:
        pass


@dataclass(frozen=True)
class _Written:
    """What one process has written."""

    rows: Sequence[Row]
    listings: Sequence[Listing]
    exit_code: int | None = None
    """None while it runs, and if the gate stopped it."""
    output: str = ""

    @property
    def listed(self) -> dict[str, Case]:
        return {each.id: each.case() for listing in self.listings for each in listing.cases}


class LocalPlatform(ABC):
    title: ClassVar[str]
    options_type: ClassVar[type[Options]] = LocalOptions
    refuses: ClassVar[frozenset[str]] = frozenset({"run-id", "instructions-file", "agent-file", "base-file"})
    default_command: ClassVar[str] = ""
    lists_cases: ClassVar[bool] = True
    """Whether the runner says what it is about to run, and can do so without running anything."""
    if_empty: ClassVar[str] = "Check the paths and filters in `command`."
    """The remedy for a run without cases."""
    if_unplugged: ClassVar[str] = ""
    """The remedy for a runner that started without the gate's plugin."""

    def __init__(self, target: Target, workspace: Workspace) -> None:
        options = self._options = cast(LocalOptions, target.options)
        self.command = options.command or self.default_command
        self.workspace = workspace
        self._base = Base(workspace, replace(options, command=self.command))
        # Two processes at once could meet on a port or a database, and both fail.
        self._turn = asyncio.Lock()
        self._base_commit: str | None = None
        self._first: Run | None = None
        self._listed: dict[str, Case] = {}
        self._in_order = False
        self._base_listed: dict[str, Case] | None = None
        """By the base's own ids, each under the key that the case has on the change."""

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        if os.name == "nt":
            yield "platform", "does not run on Windows. Use Linux, macOS or WSL"

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return True

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            chooses_cases=not self._in_order,
            most_repeats=_MOST_REPEATS,
            takes_turns=True,
            built_from_commit=True,
            runs_checkout=True,
            cases_in_repository=True,
            cases_share_state=True,
        )

    @abstractmethod
    def equip(self, launch: Launch, folder: Path) -> Launch:
        """Makes the runner write its results. `folder` is this process's own."""

    async def prepare(self) -> Plan:
        unchecked = "whether the command works, since running it may cost money"
        return Plan("one run of the command", "on this machine", contacted=False, unchecked=unchecked)

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        self._base_commit = base.commit if base else None
        return ()

    async def start(self, request: RunRequest, revision: Revision) -> LocalHandle:
        return LocalHandle(partial(self._run, request, revision.commit if request.of_base else None))

    def attach(self, run_id: str) -> LocalHandle:
        raise NotImplementedError(f"{self.title} keeps no runs")

    async def previous(self, run_id: str) -> Run | None:
        return None

    async def aclose(self) -> None:
        await self._base.close()

    async def _run(self, request: RunRequest, base_commit: str | None, watch: Watcher) -> Run:
        keys = [] if self._in_order else list(request.keys) * request.repeats
        async with self._turn:
            self._base.check_packages()
            if request.of_base:
                assert base_commit
                run = await self._run_base(base_commit, keys)
            elif self._first:
                run = await self._run_again(keys)
            else:
                self._first = await self._run_first(watch)
                run = await self._with_base_cases(self._first)
        unasked = {case.key for case in run.cases} - set(request.keys)
        return replace(run, whole=bool(request.keys and unasked))

    async def _run_first(self, watch: Watcher) -> Run:
        """Only this run shows progress and can be stopped early. The others are short, and count only when whole."""

        def look(so_far: _Written) -> bool:
            if not self.lists_cases:
                # With no total, there is no bar to draw.
                self.workspace.log.line(f"{self.title}: {plural(len(so_far.rows), 'result')} so far")
                watch(Run(cases=tuple(row.case() for row in so_far.rows)))
                return False
            self._listed = self._listed_in(so_far)
            return watch(_run_of(so_far, self._listed, list(self._listed)))

        began = now()
        ended = await self._execute(self._launch(), None, look)
        self._listed = self._listed_in(ended)
        self._in_order = any(listing.in_order for listing in ended.listings)
        run = self._judged(ended, self._listed, list(self._listed))
        tokens = [case.tokens for case in run.cases if case.tokens is not None]
        return replace(run, notes=_left_out(ended), tokens=sum(tokens) if tokens else None, seconds=now() - began)

    def _listed_in(self, ended: _Written) -> dict[str, Case]:
        """A large suite's list is built once, though it is asked for at every look."""
        known = sum(len(listing.cases) for listing in ended.listings) == len(self._listed)
        return self._listed if known else ended.listed

    async def _run_again(self, keys: list[str]) -> Run:
        assert self._first
        ended = await self._execute(self._launch(), keys or None)
        return self._judged(ended, self._listed, keys or [case.key for case in self._first.cases])

    async def _run_base(self, commit: str, keys: list[str]) -> Run:
        assert self._first
        await self._base.open(commit)
        listed = await self._list_base(commit) if self.lists_cases else {}
        base_cases = tuple(listed.values()) if self.lists_cases else None
        ids = keys
        if self.lists_cases and keys:
            id_of = {case.key: id for id, case in listed.items()}
            ids = [id_of[key] for key in keys if key in id_of]
            if not ids:
                return Run(finished=True, base_cases=base_cases)
        ended = await self._execute(self._base.launch(self.command), ids or None)
        self._base.check_packages()
        if self.lists_cases:
            ids = ids or list(listed)
        else:
            # Once the command has ended well, an id without a row is a case that the base does not have.
            written = {row.id for row in ended.rows}
            ids = [id for id in ids if id in written]
        run = self._judged(ended, listed, ids)
        doubt = self._base.doubt()
        is_whole = not keys or not {case.key for case in run.cases} <= set(keys)
        if not doubt and is_whole and _passes(self._first) and not _passes(run):
            doubt = nothing_passed()
        return replace(run, base_cases=base_cases, doubt=doubt, finding=run.finding and on_the_base(run.finding))

    async def _list_base(self, commit: str) -> dict[str, Case]:
        if self._base_listed is None:
            self._base_listed = await self._list(self._base, commit)
        return self._base_listed

    async def _list_base_soon(self, commit: str) -> dict[str, Case]:
        """A set-up can take minutes, and the change's packages are as a rule enough for a list."""
        if self._options.setup_command:
            borrowing = Base(self.workspace, LocalOptions(self.command))
            try:
                with suppress(GateError):
                    return await self._list(borrowing, commit)
            finally:
                await borrowing.close()
        return await self._list_base(commit)

    async def _list(self, base: Base, commit: str) -> dict[str, Case]:
        await base.open(commit)
        ended = await self._execute(base.launch(self.command), [])
        if trouble := self._trouble(ended):
            raise GateError.of(on_the_base(trouble))
        return under_the_changes_keys(ended.listed, self._listed)

    async def _with_base_cases(self, run: Run) -> Run:
        """A change must not get past the gate by deleting the case that it broke. Listing the base costs no run."""
        commit = self._base_commit
        if not commit or not run.finished or run.finding:
            return run
        changed = await self.workspace.changed_files()
        if changed is not None and not any(_MAY_HOLD_CASES.match(path) and not is_manifest(path) for path in changed):
            return run
        why = "A command cannot list its cases."
        if self.lists_cases:
            try:
                return replace(run, base_cases=tuple((await self._list_base_soon(commit)).values()))
            except GateError as error:
                if error.reason is Reason.INTERRUPTED:
                    raise
                why = error.finding.cause
        note = f"This change may edit the suite, and the gate could not see whether it removes cases. {why}"
        return replace(run, notes=(*run.notes, note))

    def _launch(self) -> Launch:
        return Launch(self.command, self.workspace.root, self.workspace.environment)

    async def _execute(
        self, launch: Launch, ids: list[str] | None, look: Callable[[_Written], bool] | None = None
    ) -> _Written:
        """Runs the given ids, or with None the whole suite. A new folder keeps an old result from being read."""
        with tempfile.TemporaryDirectory(prefix="eval-gate-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            rows, listings = JsonLines(folder / "results.jsonl", Row), JsonLines(folder / "plan.jsonl", Listing)
            launch = injection.with_variables(launch, EVAL_GATE_RESULTS=str(rows.path))
            if self.lists_cases:
                launch = injection.with_variables(launch, EVAL_GATE_PLAN=str(listings.path))
            if ids is not None:
                (folder / "cases.json").write_text(json.dumps(ids), encoding="utf-8")
                launch = injection.with_variables(launch, EVAL_GATE_CASES=str(folder / "cases.json"))
            self.workspace.deadline.check()
            async with Process(self.equip(launch, folder), self.workspace.show_output) as process:
                exit_code = await self._follow(process, rows, listings, look)
            if exit_code is None:
                return _Written(rows.read(), listings.read())
            try:
                return _Written(rows.read_finished(), listings.read_finished(), exit_code, process.output)
            except GateError:
                # A crash can leave half a line, and then the crash is what to report.
                if not exit_code:
                    raise
                return _Written((), (), exit_code, process.output)

    async def _follow(
        self,
        process: Process,
        rows: JsonLines[Row],
        listings: JsonLines[Listing],
        look: Callable[[_Written], bool] | None,
    ) -> int | None:
        """The exit code, or None if `look` asked to stop."""
        began, seen = now(), (0, 0)
        async with self.workspace.deadline.guard():
            while await process.wait(min(_SHORTEST_GAP + (now() - began) / 10, _LONGEST_GAP)) is None:
                so_far = _Written(rows.read(), listings.read())
                if look and seen != (seen := (len(so_far.rows), len(so_far.listings))) and look(so_far):
                    return None
        return process.exit_code

    def _judged(self, ended: _Written, listed: dict[str, Case], ids: list[str]) -> Run:
        """The run, with whatever rules out a pass. `ids` are those that must have a row."""
        run = _run_of(ended, listed, ids) if self.lists_cases else _run_of_a_command(ended, ids)
        if ended.exit_code is None:
            return run
        trouble = self._trouble(ended)
        if not trouble and run.missing:
            cause = f"The command ended without a result for {run.missing} of {run.total} cases."
            trouble = finding(Reason.COMMAND_FAILED, cause=cause, said=self.workspace.quote(ended.output))
        elif not trouble and not run.total and not self._first:
            trouble = finding(Reason.EMPTY_SUITE, cause="The command gave no results.", remedy=self.if_empty)
            trouble = replace(trouble, said=self.workspace.quote(ended.output))
        model = next((listing.model for listing in ended.listings), None)
        return replace(run, finished=True, finding=trouble, model=model)

    def _trouble(self, ended: _Written) -> Finding | None:
        if problems := [listing.problem for listing in ended.listings if listing.problem]:
            return finding(
                Reason.COMMAND_FAILED,
                cause=f"{self.title} could not load the suite.",
                said=self.workspace.quote(problems[0]),
            )
        if ended.exit_code == _NOT_FOUND:
            cause = "The command names a program that is not installed."
            remedy = "Install the project's dependencies in a step before this one."
            return finding(Reason.COMMAND_FAILED, cause=cause, remedy=remedy, said=self.workspace.quote(ended.output))
        if ended.exit_code:
            cause = f"The command {exit_in_words(ended.exit_code)}."
            return finding(Reason.COMMAND_FAILED, cause=cause, said=self.workspace.quote(ended.output))
        if self.lists_cases and not ended.listings:
            cause = f"The command did not start {self.title} with the gate's plugin."
            return finding(
                Reason.COMMAND_FAILED, cause=cause, remedy=self.if_unplugged, said=self.workspace.quote(ended.output)
            )
        counts = Counter(each.id for listing in ended.listings for each in listing.cases)
        if twice := [id for id, count in counts.items() if count > 1]:
            remedy = "Give each case an id of its own, or make each run a suite of its own in `config`."
            return finding(Reason.BAD_RESULTS, twice[0], cause="The command runs one case twice.", remedy=remedy)
        return None


def _run_of(ended: _Written, listed: dict[str, Case], ids: list[str]) -> Run:
    """Rows that nobody asked for are dropped. The cases are in the suite's order, whichever ended first."""
    cases: dict[str, list[Case]] = {id: [] for id in ids}
    wanted = Counter(ids)
    for row in ended.rows:
        if len(cases.get(row.id, ())) < wanted[row.id]:
            cases[row.id].append(row.case(listed.get(row.id)))
    return Run(len(ids), tuple(case for own in cases.values() for case in own))


def _run_of_a_command(ended: _Written, ids: list[str]) -> Run:
    """A command may ignore the ids and run each case once, so only an id without any row counts as missing."""
    cases = tuple(row.case() for row in ended.rows)
    return Run(len(cases) + len(set(ids) - {case.key for case in cases}), cases)


def _left_out(ended: _Written) -> tuple[str, ...]:
    count = sum(len(listing.left_out) for listing in ended.listings)
    if not count:
        return ()
    return (f"Left out of the suite, as marked to be skipped or without any assertion: {plural(count, 'test')}.",)


def _passes(run: Run) -> bool:
    return any(case.outcome is Outcome.PASSED for case in run.cases)
