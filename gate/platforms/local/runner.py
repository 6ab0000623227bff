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
from gate.platforms.local.base import Base, is_prose, nothing_passed, on_the_base, under_the_changes_keys
from gate.platforms.local.results import JsonLines, Listing, Row, exit_in_words
from gate.platforms.local.workspace import LocalOptions, Workspace
from gate.runtime.deadline import CUT_SHORT, background, now
from gate.runtime.process import Launch, Process

_MOST_REPEATS = 100
_NOT_FOUND = 127
"""The shell's exit code for a program that does not exist."""
_SHORTEST_GAP, _LONGEST_GAP = 0.2, 5
"""Seconds between looks at the results. The gap grows with the run, so that a long one does not fill the log."""
_NAMED_LIKE_A_SUITE = re.compile(r"test|eval|case|\.(ya?ml|jsonl?|[ct]sv|xlsx)$", re.IGNORECASE)
_RUNNER_ALONE = re.compile(r"[^\n;&|`(]*\b(pytest|promptfoo\S* eval)\b[^\n;&|`(]*")
"""A command that starts nothing else, such as a server, which a second copy could collide with."""

OnProgress = Callable[[Run], bool]
"""Is told of a run's progress, and says whether to stop it."""


class LocalHandle:
    """The process lives only within `wait`."""

    def __init__(self, execute: Callable[[OnProgress], Awaitable[Run]]) -> None:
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
        def look(run: Run) -> bool:
            self.run = run
            on_progress(run)
            return bool(decided and run.cases and decided(run))

        try:
            self.run = await self._execute(look)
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
    if_plugin_missing: ClassVar[str] = ""
    """The remedy for a runner that started without the gate's plugin."""

    def __init__(self, target: Target, workspace: Workspace) -> None:
        options = cast(LocalOptions, target.options)
        self.command = options.command or self.default_command
        self.workspace = workspace
        self._has_setup = bool(options.setup_command)
        self._base = Base(workspace, replace(options, command=self.command))
        # Two processes at once could meet on a port or a database, and both fail.
        self._turn = asyncio.Lock()
        self._base_commit: str | None = None
        self._base_command = self.command
        self._first: Run | None = None
        self._listed: dict[str, Case] = {}
        self._in_order = False
        self._base_listed: dict[str, Case] | None = None
        """By the base's own ids, each under the key that the case has on the change."""

    @classmethod
    def errors(cls, target: Target) -> Iterable[tuple[str, str]]:
        if os.name == "nt":
            yield "platform", "it does not run on Windows. Use Linux, macOS or WSL."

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
        if base and base.command is not None:
            self._base_command = base.command or self.default_command or self.command
        return ()

    async def start(self, request: RunRequest, revision: Revision) -> LocalHandle:
        return LocalHandle(partial(self._run, request, revision.commit if request.of_base else None))

    def attach(self, run_id: str) -> LocalHandle:
        raise NotImplementedError(f"{self.title} keeps no runs")

    async def previous(self, run_id: str) -> Run | None:
        return None

    async def aclose(self) -> None:
        await self._base.close()

    async def _run(self, request: RunRequest, base_commit: str | None, on_progress: OnProgress) -> Run:
        keys = [] if self._in_order else list(request.keys) * request.repeats
        async with self._turn:
            self._base.check_packages()
            if request.of_base:
                assert base_commit
                run = await self._run_base(base_commit, keys)
            elif self._first:
                run = await self._run_again(keys)
            else:
                run = await self._run_first_and_list_base(on_progress)
        return replace(run, whole=_ignores(run, request.keys))

    async def _run_first_and_list_base(self, on_progress: OnProgress) -> Run:
        """A change must not get past the gate by deleting the case that it broke. Listing the base runs no case."""
        commit = self._base_commit
        if not commit:
            self._first = await self._run_first(on_progress)
            return self._first
        # Before the run adds its own outputs.
        await self.workspace.built_files()
        # The base borrows the change's packages, which `uv run` installs only when it starts.
        installs = "uv run" in self.command and not (self.workspace.root / ".venv").exists()
        may_overlap = self.lists_cases and not installs and _RUNNER_ALONE.fullmatch(self._base_command)
        early = background(self._list_without_setup(commit)) if may_overlap else None
        try:
            run = self._first = await self._run_first(on_progress)
            if not run.finished or run.finding:
                return run
            return await self._with_base_cases(run, commit, early)
        finally:
            if early:
                early.cancel()
                await asyncio.wait([early])

    async def _run_first(self, on_progress: OnProgress) -> Run:
        """Only this run shows progress and can be stopped early. The others are short, and count only when whole."""

        def look(so_far: _Written) -> bool:
            if not self.lists_cases:
                # With no total, there is no bar to draw.
                self.workspace.log.line(f"{self.title}: {plural(len(so_far.rows), 'result')} so far")
                on_progress(Run(cases=tuple(row.case() for row in so_far.rows)))
                return False
            self._listed = self._listed_in(so_far)
            return on_progress(_run_of(so_far, self._listed, list(self._listed)))

        began = now()
        ended = await self._execute(self._launch(), None, look)
        self._listed = self._listed_in(ended)
        self._in_order = any(listing.in_order for listing in ended.listings)
        run = self._finished_run(ended, self._listed, list(self._listed))
        tokens = [case.tokens for case in run.cases if case.tokens is not None]
        return replace(run, notes=_left_out(ended), tokens=sum(tokens) if tokens else None, seconds=now() - began)

    def _listed_in(self, written: _Written) -> dict[str, Case]:
        """A large suite's list is built once, though it is asked for at every look."""
        known = sum(len(listing.cases) for listing in written.listings) == len(self._listed)
        return self._listed if known else written.listed

    async def _run_again(self, keys: list[str]) -> Run:
        assert self._first
        ended = await self._execute(self._launch(), keys or None)
        return self._finished_run(ended, self._listed, keys or [case.key for case in self._first.cases])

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
        ended = await self._execute(self._base.launch(self._base_command), ids or None)
        self._base.check_packages()
        if self.lists_cases:
            ids = ids or list(listed)
        else:
            # Once the command has ended well, an id without a row is a case that the base does not have.
            written = {row.id for row in ended.rows}
            ids = [id for id in ids if id in written]
        run = self._finished_run(ended, listed, ids)
        doubt = self._base.doubt()
        if not doubt and (not keys or _ignores(run, keys)) and _passes(self._first) and not _passes(run):
            doubt = nothing_passed()
        return replace(run, base_cases=base_cases, doubt=doubt, finding=run.finding and on_the_base(run.finding))

    async def _list_base(self, commit: str) -> dict[str, Case]:
        if self._base_listed is None:
            self._base_listed = under_the_changes_keys(await self._list(self._base, commit), self._listed)
        return self._base_listed

    async def _list_without_setup(self, commit: str) -> dict[str, Case] | None:
        """A set-up can take minutes, and the change's packages are as a rule enough. None if no list is needed."""
        changed = await self.workspace.changed_files()
        if changed is not None and all(map(is_prose, changed)):
            return None
        if not self._has_setup:
            # The checkout then also serves the base's runs.
            return await self._list(self._base, commit)
        borrowing = Base(self.workspace, LocalOptions(self._base_command))
        try:
            return await self._list(borrowing, commit)
        finally:
            await borrowing.close()

    async def _list(self, base: Base, commit: str) -> dict[str, Case]:
        await base.open(commit)
        ended = await self._execute(base.launch(self._base_command), [])
        if found := self._failure(ended):
            raise GateError.of(on_the_base(self._with_output(found, ended) if base is self._base else found))
        return ended.listed

    async def _with_base_cases(self, run: Run, commit: str, early: Awaitable[dict[str, Case] | None] | None) -> Run:
        if not self.lists_cases:
            changed = await self.workspace.changed_files()
            if changed is not None and not any(map(_NAMED_LIKE_A_SUITE.search, changed)):
                return run
            return _unlisted(run, "A command cannot list its cases.")
        with suppress(GateError):
            listed = await (early or self._list_without_setup(commit))
            if listed is None:
                return run
            self._base_listed = under_the_changes_keys(listed, self._listed)
        try:
            return replace(run, base_cases=tuple((await self._list_base(commit)).values()))
        except GateError as error:
            if error.reason is Reason.INTERRUPTED:
                raise
            return _unlisted(run, "The base's cases could not be listed.")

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
                try:
                    exit_code = await self._follow(process, rows, listings, look)
                except GateError as error:
                    if error.reason is Reason.TIMEOUT and look:
                        raise _timeout(_Written(rows.read(), listings.read()), look) from None
                    raise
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
                before, seen = seen, (len(so_far.rows), len(so_far.listings))
                if look and seen != before and look(so_far):
                    return None
        return process.exit_code

    def _finished_run(self, ended: _Written, listed: dict[str, Case], ids: list[str]) -> Run:
        """The run, with whatever rules out a pass. `ids` are those that must have a row."""
        run = _run_of(ended, listed, ids) if self.lists_cases else _run_of_a_command(ended, ids)
        if ended.exit_code is None:
            return run
        found = self._failure(ended)
        if not found and run.missing:
            cause = f"The command ended without a result for {run.missing} of {run.total} cases."
            found = finding(Reason.COMMAND_FAILED, cause=cause)
        elif not found and not run.total and not self._first:
            found = finding(Reason.EMPTY_SUITE, cause="The command gave no results.", remedy=self.if_empty)
        model = next((listing.model for listing in ended.listings), None)
        return replace(run, finished=True, finding=found and self._with_output(found, ended), model=model)

    def _with_output(self, found: Finding, ended: _Written) -> Finding:
        """A listing's problem says more than the end of the output."""
        problems = [listing.problem for listing in ended.listings if listing.problem]
        return replace(found, said=self.workspace.quote([*problems, ended.output][0]))

    def _failure(self, ended: _Written) -> Finding | None:
        if any(listing.problem for listing in ended.listings):
            return finding(Reason.COMMAND_FAILED, cause=f"{self.title} could not load the suite.")
        if ended.exit_code == _NOT_FOUND:
            cause = "The command names a program that is not installed."
            remedy = "Install the project's dependencies in a step before this one."
            return finding(Reason.COMMAND_FAILED, cause=cause, remedy=remedy)
        if ended.exit_code:
            cause = f"The command {exit_in_words(ended.exit_code)}."
            return finding(Reason.COMMAND_FAILED, cause=cause)
        if self.lists_cases and not ended.listings:
            cause = f"The command did not start {self.title} with the gate's plugin."
            return finding(Reason.COMMAND_FAILED, cause=cause, remedy=self.if_plugin_missing)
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


def _timeout(written: _Written, look: Callable[[_Written], bool]) -> GateError:
    """Keeps the latest results, and names the case that may hang."""
    look(written)
    done = {row.id for row in written.rows}
    waiting = [case.name for id, case in written.listed.items() if id not in done]
    remedy = "Check whether the first case without a result hangs. If not, raise `timeout`." if waiting else ""
    return GateError(Reason.TIMEOUT, *waiting[:1], remedy=remedy)


def _ignores(run: Run, keys: Sequence[str]) -> bool:
    """Whether the runner ran other cases than the chosen ones."""
    return bool(keys) and not {case.key for case in run.cases} <= set(keys)


def _unlisted(run: Run, why: str) -> Run:
    note = f"This change may edit the suite, and the gate could not see whether it removes cases. {why}"
    return replace(run, notes=(*run.notes, note))


def _passes(run: Run) -> bool:
    return any(case.outcome is Outcome.PASSED for case in run.cases)
