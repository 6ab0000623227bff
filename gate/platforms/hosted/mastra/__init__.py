"""Mastra: an experiment on a dataset, on the user's own server."""

import asyncio
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import httpx

from gate.model import values
from gate.model.reason import GateError, Reason
from gate.model.run import Run, RunRequest
from gate.model.setting import LIST, setting
from gate.model.target import Capabilities, Options, Revision, Target
from gate.model.text import plural
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.hosted.http import ErrorReply, RateLimiter
from gate.platforms.hosted.mastra.grading import EXAMPLE, Grader, Rule, read_rules, scorers_of
from gate.platforms.hosted.mastra.runs import ChosenRun, RunSetup, WholeRun
from gate.platforms.hosted.mastra.server import Agent, Scorers, Started, instructions_of, pin_dataset, read_agent
from gate.platforms.hosted.polling import PollingHandle
from gate.platforms.hosted.prompts import NOT_STARTED, require_same
from gate.runtime.deadline import Deadline

_DEFAULT_PREFIX = "/api"
_PREFIX_HINT = "If its API is not at `/api`, end `base-url` with the whole prefix."
_CASES_AT_ONCE = 5
"""As in a run that the server drives, so that chosen cases put no more load on the model."""


@dataclass(frozen=True)
class _Options(Options):
    suite_id: str | None = setting(values.short_text, "the dataset's id or name, which is required.")
    pass_when: tuple[Rule, ...] = setting(
        read_rules,
        "required. One rule a line, such as `accuracy >= 0.8` or `toxicity <= 0.1`. The named scorers are the ones "
        "that run, and a case passes if all rules hold.",
        schema=LIST,
    )

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.suite_id,) if self.suite_id else ()

    @property
    def grading(self) -> tuple[str, ...]:
        return tuple(sorted(map(str, self.pass_when)))


class Adapter(HostedPlatform[_Options]):
    title = "Mastra"
    options_type = _Options
    needs_key = False
    keeps_path = True
    capabilities = Capabilities(built_from_commit=True)
    # The server is the user's own, and has no rate limit.
    starts_per_minute = 6000
    reads_per_minute = 6000
    unchecked = "the permission to start a run, and the server's access to its models"

    _setup: RunSetup

    def __init__(self, target: Target, client: httpx.AsyncClient, deadline: Deadline, limiter: RateLimiter) -> None:
        super().__init__(target, client, deadline, limiter)
        # A path in `base-url` is the whole prefix, which the server's owner can change.
        if not urlsplit(target.base_url).path:
            self.api = replace(self.api, base_url=target.base_url + _DEFAULT_PREFIX)
        self._slots = asyncio.Semaphore(_CASES_AT_ONCE)

    @classmethod
    def errors(cls, target: Target) -> Iterator[tuple[str, str]]:
        options = cls.options_of(target)
        if not options.suite_id:
            yield "suite-id", "Mastra needs the id or the name of a dataset."
        if not options.pass_when:
            yield "pass-when", f"Mastra's scorers give only numbers, so say which pass. {EXAMPLE}"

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

    async def find_suite(self) -> str:
        """Mastra accepts a start with an unknown agent or scorer, and then fails the run without a reason."""
        target, rules = self.target, self.options.pass_when
        live = await self._first_contact()
        pinned = await pin_dataset(self.api, str(self.options.suite_id))
        await self._check_scorers()
        self._refuse_empty(pinned.names, "The dataset has no items.")
        if not target.run_id:
            require_same(target.revision, instructions_of(live), NOT_STARTED)
        self._setup = RunSetup(target.agent_id, live.model_id, pinned, Grader(rules, pinned.names, pinned.lasting_keys))
        # Mastra 1.85 drops an item's tool mocks when it runs the item alone, and so would call the real tools.
        self.capabilities = replace(self.capabilities, chooses_cases=not pinned.mocked)
        size = plural(len(pinned.names), "case")
        demands = " and ".join(map(str, rules))
        return f"one run of {size} from version {pinned.version} of the dataset, where a case passes if {demands}"

    async def start(self, request: RunRequest, revision: Revision) -> PollingHandle:
        if request.keys and self.capabilities.chooses_cases:
            return await self._start_chosen(list(dict.fromkeys(request.keys)), revision)
        path = self._setup.dataset.experiments
        started = await self.api.start(
            path, Started, self._experiment("Agent Eval Gate"), missing=Reason.SUITE_NOT_FOUND
        )
        run = Run(total=started.total_items, id=started.experiment_id)
        return WholeRun(self.api, run, self._setup, revision, ours=True)

    def attach(self, run_id: str) -> PollingHandle:
        return WholeRun(self.api, Run(id=run_id), self._setup, self.target.revision, ours=False)

    async def _first_contact(self) -> Agent:
        try:
            return await read_agent(self.api, self.target.agent_id)
        except GateError as error:
            if error.reason is not Reason.UNREACHABLE:
                raise
            # Outside its prefix, Mastra answers every address with a welcome page.
            remedy = (
                f"Check that the server has started. {_PREFIX_HINT} In the container action, `localhost` is the "
                "container: for a server that the job starts, use the native action."
            )
            raise GateError(error.reason, *error.finding.quotes, remedy=remedy, said=error.finding.said) from None

    async def _start_chosen(self, keys: Sequence[str], revision: Revision) -> PollingHandle:
        run_id = str(uuid.uuid4())
        # This only opens a record, and the id makes it safe to repeat.
        body = self._experiment("Agent Eval Gate, chosen cases") | {"start": False, "id": run_id}
        await self.api.send("POST", self._setup.dataset.experiments, Started, body, missing=Reason.SUITE_NOT_FOUND)
        return ChosenRun(self.api, run_id, keys, self._setup, revision, self._slots)

    def _experiment(self, name: str) -> dict[str, object]:
        return {
            "name": name,
            "targetType": "agent",
            "targetId": self.target.agent_id,
            "version": self._setup.dataset.version,
            # These replace the scorers of the dataset and of each item.
            "scorerIds": scorers_of(self.options.pass_when),
        }

    async def _check_scorers(self) -> None:
        listed = await self.api.get("/scores/scorers", Scorers, missing=Reason.SCORER_NOT_FOUND)
        known = [name for name, scorer in listed.root.items() if scorer.is_registered]
        if unknown := [name for name in scorers_of(self.options.pass_when) if name not in known]:
            offer = f"The ids of the server's scorers: {', '.join(known[:30]) or 'none'}"
            raise GateError(Reason.SCORER_NOT_FOUND, *unknown, offer)
