"""Reads the arguments and the environment, and hands them to a command that returns the exit code."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from gate import forge, stores
from gate.commands.check import check
from gate.commands.context import Context
from gate.commands.errors import collecting, saving
from gate.commands.history import history
from gate.commands.init import Ask, init
from gate.commands.run import run
from gate.forge.github import publishing
from gate.model.reason import UNDECIDED, Finding, Verdict
from gate.model.text import Redactor
from gate.runtime.log import Log
from gate.runtime.network import Network
from gate.runtime.process import secret_values
from gate.runtime.signals import Signals
from gate.settings import flags, inputs
from gate.settings.declarations import Settings
from gate.settings.resolve import resolve


def main(
    argv: Sequence[str] | None,
    environ: Mapping[str, str],
    stdout: TextIO,
    signals: Signals,
    new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop,
    *,
    has_terminal: bool = False,
    ask: Ask | None = None,
) -> int:
    """`argv` is None for the action. `new_loop` is the source of time."""
    if argv is None:
        command, (given, errors) = "run", inputs.from_environment(environ)
    else:
        try:
            command, given, errors = flags.parse(argv)
        except SystemExit as stop:
            return int(stop.code or 0)
        given["github-token"] = environ.get("GITHUB_TOKEN", "") if environ.get("GITHUB_ACTIONS") == "true" else ""
    in_actions = command not in ("demo", "init") and (argv is None or environ.get("GITHUB_ACTIONS") == "true")
    redactor = Redactor([*inputs.secrets(environ), *secret_values(environ)])
    live = stdout.isatty() and environ.get("TERM") != "dumb"
    colour, debug = live and not environ.get("NO_COLOR"), environ.get("RUNNER_DEBUG") == "1"
    log = Log(stdout, redactor, actions=in_actions, live=live, colour=colour, debug=debug)

    network = Network.of(environ)

    def context_for(settings: Settings) -> Context:
        step = settings.step
        service = forge.connect(
            environ,
            settings.access.github_token,
            network,
            in_actions=in_actions,
            has_terminal=has_terminal,
            base_ref=step.base_ref,
            written=filter(None, (step.history_file, step.json_report, step.junit_report)),
        )
        store = stores.choose(settings, service, redactor, log, environ, will_save=command == "run")
        return Context(settings, service, store, network, log, environ)

    async def run_command() -> int:
        if command == "demo":
            # It brings the simulator, which a real run must never load.
            from gate.commands.demo import demo

            return await demo(environ, log, signals)
        if command == "init":
            return await init(given | {"github-token": ""}, errors, environ, log, ask, context_for)
        if command == "history":
            service = forge.connect(environ, given["github-token"], network, in_actions=in_actions, has_terminal=False)
            return await history(given, errors, service, environ, log)
        in_container = argv is None and inputs.NATIVE_INPUTS not in environ
        context = context_for(resolve(given, environ, in_actions=in_actions, in_container=in_container, errors=errors))
        if command == "check":
            return await check(context, signals)
        return (await run(context, redactor, signals)).exit_code

    findings: list[Finding] = []
    with collecting(findings, log):
        return _complete(run_command(), new_loop())
    _report_bug(findings[0], environ.get("GITHUB_OUTPUT") if in_actions else None, log)
    return UNDECIDED


def _report_bug(found: Finding, output_file: str | None, log: Log) -> None:
    """The bug may be in a report, so this uses none of them."""
    message = " ".join([found.cause, *found.quotes, found.remedy])
    log.line(message)
    log.annotate("error", message)
    if output_file:
        known = {"verdict": Verdict.INCONCLUSIVE.value, "reason": found.reason.code}
        with saving("The step's outputs", log):
            publishing.append(Path(output_file), publishing.output_lines(known))


def _complete(work: Coroutine[Any, Any, int], loop: asyncio.AbstractEventLoop) -> int:
    # Not asyncio.run, which waits for the threads of DNS look-ups that the deadline has given up on.
    try:
        return loop.run_until_complete(work)
    finally:
        if abandoned := asyncio.all_tasks(loop):
            for task in abandoned:
                task.cancel()
            loop.run_until_complete(asyncio.wait(abandoned))
        loop.close()
