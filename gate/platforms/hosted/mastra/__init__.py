"""Mastra: an experiment on a dataset, on the user's own server or on one that the gate starts from the commit."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Case, Run, RunRequest
from gate.model.setting import LIST, setting
from gate.model.target import Capabilities, Options, Revision, Target
from gate.model.text import plural
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.hosted.http import Api, ErrorReply, RateLimiter
from gate.platforms.hosted.mastra.dataset import CasesFile, find_dataset, has_mocks, load_dataset, read_cases
from gate.platforms.hosted.mastra.grading import EXAMPLE, Rule, read_rules, scorers_of
from gate.platforms.hosted.mastra.process import ServerProcess, serving
from gate.platforms.hosted.mastra.runs import Server, ServerDrivenRun
from gate.platforms.hosted.mastra.server import Scorers, is_workflow, read_agent
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.interface import Plan
from gate.platforms.local.base import Base, on_the_base, under_the_changes_keys
from gate.platforms.local.workspace import LocalOptions, Workspace
from gate.runtime.deadline import CUT_SHORT
from gate.runtime.network import Network
from gate.runtime.process import Launch

_DEFAULT_PREFIX = "/api"
_PREFIX_HINT = "If its API is not at `/api`, end `base-url` with the whole prefix."


@dataclass(frozen=True)
class _Options(Options):
    suite_id: str | None = setting(values.short_text, "the id or name of a dataset on the server.")
    cases_file: Path | None = setting(
        Path, "JSON, JSON Lines or YAML with the dataset's items, which the gate loads. It replaces `suite-id`."
    )
    pass_when: tuple[Rule, ...] = setting(
        read_rules,
        "required. One rule a line, such as `accuracy >= 0.8` or `toxicity <= 0.1`. The named scorers are the ones "
        "that run, and a case passes if all rules hold.",
        schema=LIST,
    )
    command: str | None = setting(
        values.shell_line,
        "a shell line that builds and starts the server, on the port in `PORT`. It replaces `base-url`.",
    )
    setup_command: str | None = setting(
        values.shell_line, "run once in the base's checkout, before `command`, such as `npm ci`."
    )

    @property
    def scope(self) -> tuple[str, ...]:
        suite = self.cases_file.as_posix() if self.cases_file else self.suite_id
        return (suite,) if suite else ()

    @property
    def grading(self) -> tuple[str, ...]:
        return tuple(sorted(map(str, self.pass_when)))

    @property
    def runs_command(self) -> bool:
        return self.command is not None

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.cases_file,) if self.cases_file else ()


class Adapter(HostedPlatform[_Options]):
    title = "Mastra"
    options_type = _Options
    needs_key = False
    keeps_path = True
    # The server is the user's own, and has no rate limit.
    starts_per_minute = 60_000
    reads_per_minute = 60_000
    unchecked = "the permission to start a run, and the server's access to its models"

    def __init__(self, target: Target, client: httpx.AsyncClient, workspace: Workspace, limiter: RateLimiter) -> None:
        super().__init__(target, client, workspace, limiter)
        # A path in `base-url` is the whole prefix, which the server's owner can change.
        if not urlsplit(target.base_url).path:
            self.api = replace(self.api, base_url=target.base_url + _DEFAULT_PREFIX)
        self.capabilities = Capabilities(
            built_from_commit=True,
            runs_checkout=self.options.runs_command,
            cases_in_repository=self.options.cases_file is not None,
        )
        self._workspace = workspace
        self._file: CasesFile | None = None
        self._server: Server | None = None
        self._base = Base(workspace, LocalOptions(self.options.command, self.options.setup_command))
        self._base_commit: str | None = None
        self._base_file: CasesFile | None = None
        """The base's `cases-file`, if the change edits it."""
        self._base_server: Server | None = None
        self._base_error: GateError | None = None
        self._opening = asyncio.Lock()
        self._processes = AsyncExitStack()

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        options = cls.options_of(target)
        if not options.pass_when:
            yield "pass-when", f"Mastra's scorers give only numbers, so say which pass. {EXAMPLE}"
        if not options.suite_id and not options.cases_file:
            yield "suite-id", "Mastra needs the id or the name of a dataset, or its cases in cases-file."
        if options.suite_id and options.cases_file:
            yield "suite-id", "cases-file replaces it. Remove one of the two."
        if options.setup_command and not options.command:
            yield "setup-command", "it prepares the base for command, which is not set. Set both, or neither."
        if options.command and os.name == "nt":
            yield "command", "it does not run on Windows. Use Linux, macOS or WSL."
        if target.run_id and (options.command or options.cases_file):
            yield "run-id", "it needs a dataset on a server that outlives the job. Use base-url and suite-id."
        if target.revision and options.command:
            yield "instructions-file", "command tests the whole commit, its prompts included. Remove this setting."
        if options.cases_file:
            try:
                read_cases(options.cases_file)
            except ValueError as error:
                yield "cases-file", f"{options.cases_file} {error}"

    @classmethod
    def sends_revision(cls, target: Target) -> bool:
        return cls.options_of(target).runs_command

    def headers(self, key: str) -> Mapping[str, str]:
        return super().headers(key) if key else {}

    def explain(self, reply: ErrorReply) -> GateError | None:
        if reply.status == 401 and not self.target.api_key:
            return GateError(
                Reason.KEY_REFUSED,
                cause="The server asks for a key (HTTP 401), and none is set.",
                remedy="Set `api-key` or `MASTRA_API_KEY` from a secret, and check the secret's name.",
            )
        # What Mastra does not find it reports in JSON. An unknown route gets plain text.
        if reply.status == 404 and reply.body is None:
            return GateError(
                Reason.WRONG_ADDRESS,
                cause="The server does not have this route of Mastra's API (HTTP 404).",
                remedy=f"Check the server's address. {_PREFIX_HINT} If both are right, update Mastra.",
            )
        return None

    async def prepare(self) -> Plan:
        plan = await super().prepare()
        if not self.options.command:
            return plan
        return replace(
            plan, location="on this machine", unchecked="whether `command` starts a server that has the agent"
        )

    async def find_suite(self) -> str:
        """The commit's code is run, and its cases are loaded, only at the first start."""
        if self.options.cases_file:
            self._file = read_cases(self.options.cases_file)
            self.capabilities = replace(self.capabilities, chooses_cases=not has_mocks(self._file.items.values()))
            suite = f"{plural(len(self._file.items), 'case')} from `cases-file`"
            if not self.options.command:
                await self._find_target(self.api)
        elif self.options.command:
            suite = "the dataset"
        else:
            dataset = (await self._open_server()).dataset
            suite = f"{plural(len(dataset.items), 'case')} from version {dataset.version} of the dataset"
        demands = " and ".join(map(str, self.options.pass_when))
        return f"one run of {suite}, where a case passes if {demands}"

    async def check_base(self, base: Revision | None) -> tuple[str, ...]:
        self._base_commit = base.commit if base else None
        if self._base_commit and self.options.cases_file:
            self._base_file = await self._read_base_file(self._base_commit, self.options.cases_file)
        return ()

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        if request.of_base and self._base_file and not self._base_file.items:
            return PollingHandle(self.api, Run(finished=True, base_cases=()))
        async with self._opening:
            server = await (self._open_base_server() if request.of_base else self._open_server())
        return await server.start(request.keys)

    def attach(self, run_id: str) -> PollingHandle:
        assert self._server
        return ServerDrivenRun(self._server, Run(id=run_id), ours=False)

    async def aclose(self) -> None:
        try:
            await self._processes.aclose()
        finally:
            await self._base.close()

    async def _open_server(self) -> Server:
        """The server that runs the change."""
        if self._server:
            return self._server
        api, process = self.api, None
        if self.options.command:
            self._workspace.log.line("Starting Mastra's server")
            api, process = await self._launch(
                Launch(self.options.command, self._workspace.root, self._workspace.environment)
            )
        server = await self._inspect(api, self._file)
        self._refuse_empty(server.dataset.items, "The dataset has no items.")
        if not self.target.run_id:
            await server.prompt_check(server.dataset.items).before_run()
        self.capabilities = replace(self.capabilities, chooses_cases=not server.dataset.has_mocks)
        base_cases = tuple(_as_on_the_change(self._base_file.cases, server).values()) if self._base_file else None
        server.review = lambda run: replace(_with_crash(run, process), base_cases=base_cases)
        self._server = server
        return server

    async def _open_base_server(self) -> Server:
        """It is started once, at the first run of the base. A failure is final."""
        if self._base_error:
            raise self._base_error
        if not self._base_server:
            try:
                self._base_server = await self._start_base_server()
            except GateError as error:
                is_clear = error.reason in (*CUT_SHORT, Reason.BASE_UNTRUSTED, Reason.BASE_UNAVAILABLE)
                self._base_error = error if is_clear else GateError.of(on_the_base(error.finding))
                raise self._base_error from None
        return self._base_server

    async def _start_base_server(self) -> Server:
        assert self._server and self._base_commit and self.options.command
        await self._base.open(self._base_commit)
        self._workspace.log.line("Starting the base's server")
        api, process = await self._launch(self._base.launch(self.options.command))
        server = await self._inspect(api, self._base_file or self._file)
        cases = _as_on_the_change(server.dataset.cases, self._server)
        server.dataset = replace(server.dataset, cases=cases)

        def review(run: Run) -> Run:
            found = _with_crash(run, process).finding
            if found and found.reason not in CUT_SHORT:
                found = on_the_base(found)
            return replace(run, finding=found, doubt=self._base.doubt(), base_cases=tuple(cases.values()))

        server.review = review
        return server

    async def _launch(self, launch: Launch) -> tuple[Api, ServerProcess]:
        process = await self._processes.enter_async_context(serving(launch, self._workspace))
        # A client of its own, since no proxy of the job can reach this machine's loopback.
        client = await self._processes.enter_async_context(Network.of({}).async_client())
        return replace(self.api, client=client, base_url=process.url + _DEFAULT_PREFIX), process

    async def _read_base_file(self, commit: str, path: Path) -> CasesFile | None:
        """None unless the change edits the file. Reading it needs no set-up, and shows the cases that were removed."""
        changed = await self._workspace.changed_files()
        if changed is not None and not any(Path(name).name == path.name for name in changed):
            return None
        async with self._workspace.checkout(commit) as checkout:
            own, top = (self._workspace.root / path).resolve(), checkout.workspace_top.resolve()
            if not own.is_relative_to(top):
                return None
            name = own.relative_to(top)
            if not (checkout.top / name).exists() and name.as_posix() not in checkout.changed:
                # Git does not hold the file, so both sides run the one in the workspace.
                return None
            try:
                return read_cases(checkout.top / name)
            except ValueError:
                return CasesFile({}, {})

    async def _inspect(self, api: Api, file: CasesFile | None) -> Server:
        target_type, model = await self._find_target(api)
        dataset = await (load_dataset(api, file) if file else find_dataset(api, str(self.options.suite_id)))
        return Server(
            api, target_type, self.target.agent_id, model, dataset, self.options.pass_when, self.target.revision
        )

    async def _find_target(self, api: Api) -> tuple[str, str | None]:
        """Its type and its model. Mastra accepts a start with an unknown agent or scorer, and then gives no reason."""
        try:
            found: tuple[str, str | None] = "agent", (await read_agent(api, self.target.agent_id)).model_id
        except GateError as error:
            if error.reason is Reason.UNREACHABLE:
                # Outside its prefix, Mastra answers every address with a welcome page.
                remedy = self._if_unreachable()
                raise GateError(error.reason, *error.finding.quotes, remedy=remedy, said=error.finding.said) from None
            if error.reason is not Reason.AGENT_NOT_FOUND or not await is_workflow(api, self.target.agent_id):
                raise
            if self.target.revision:
                cause = "`agent-id` names a workflow, which has no one prompt to compare with `instructions-file`."
                raise GateError(Reason.AGENT_UNTESTABLE, cause=cause, remedy="Use `command` in its place.") from None
            found = "workflow", None
        listed = await api.get("/scores/scorers", Scorers, missing=Reason.SCORER_NOT_FOUND)
        known = [name for name, scorer in listed.root.items() if scorer.is_registered]
        if unknown := [name for name in scorers_of(self.options.pass_when) if name not in known]:
            offer = f"The ids of the server's scorers: {', '.join(known[:30]) or 'none'}"
            raise GateError(Reason.SCORER_NOT_FOUND, *unknown, offer)
        return found

    def _if_unreachable(self) -> str:
        if self.options.command:
            return "Check that `command` starts a Mastra server, with its API at `/api`."
        return (
            f"Check that the server has started. {_PREFIX_HINT} In the container action, `localhost` is the "
            "container: for a server that the job starts, use the native action."
        )


def _as_on_the_change(base_cases: Mapping[str, Case], change: Server) -> dict[str, Case]:
    return under_the_changes_keys(dict(base_cases), {case.key: case for case in change.dataset.cases.values()})


def _with_crash(run: Run, process: ServerProcess | None) -> Run:
    """A server that has died explains a failed run better than the requests that went unanswered."""
    crash = process.crash if process and run.finding and run.finding.reason not in CUT_SHORT else None
    return replace(run, finding=crash) if crash else run
