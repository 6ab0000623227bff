"""Reads the arguments and the environment, and hands them to a command that returns the exit code."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from gate.commands.boundary import collecting, saving
from gate.commands.run import GateStep
from gate.forge import runner, surroundings
from gate.model.reason import UNDECIDED, Finding, Verdict
from gate.model.text import Redactor
from gate.runtime.log import Log
from gate.runtime.signals import Signals
from gate.settings import inputs
from gate.settings.resolve import resolve


def main(
    argv: Sequence[str] | None,
    environ: Mapping[str, str],
    stdout: TextIO,
    signals: Signals,
    new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop,
    *,
    has_terminal: bool = False,
) -> int:
    """`argv` is None for the action. `new_loop` is the source of time."""
    if argv is None:
        command, (given, errors) = "run", inputs.from_environment(environ)
    else:
        from gate.settings import flags

        try:
            command, given, errors = flags.parse(argv)
        except SystemExit as stop:
            return int(stop.code or 0)
        given["github-token"] = environ.get("GITHUB_TOKEN", "") if environ.get("GITHUB_ACTIONS") == "true" else ""
    in_actions = command != "demo" and (argv is None or environ.get("GITHUB_ACTIONS") == "true")
    redactor = Redactor(inputs.secrets(environ))
    live = stdout.isatty() and environ.get("TERM") != "dumb"
    colour, debug = live and not environ.get("NO_COLOR"), environ.get("RUNNER_DEBUG") == "1"
    log = Log(stdout, redactor, actions=in_actions, live=live, colour=colour, debug=debug)

    findings: list[Finding] = []
    with collecting(findings, log):
        around = surroundings.read(environ, in_actions=in_actions, has_terminal=has_terminal)
        if command == "demo":
            from gate.commands.demo import demo

            return _complete(demo(log, signals), new_loop())
        settings = resolve(given, environ, in_actions=in_actions, errors=errors)
        if command == "check":
            from gate.commands.check import check

            return _complete(check(settings, around, log, signals), new_loop())
        return _complete(GateStep(settings, around, log, redactor, signals).exit_code(), new_loop())
    # A bug outside any suite, perhaps in a report: so nothing here may rely on one.
    message = " ".join([findings[0].cause, *findings[0].quotes, findings[0].remedy])
    log.line(message)
    log.annotate("error", message)
    if in_actions and environ.get("GITHUB_OUTPUT"):
        known = {"verdict": Verdict.INCONCLUSIVE.value, "reason": findings[0].reason.code}
        with saving("The step's outputs", log):
            runner.append(Path(environ["GITHUB_OUTPUT"]), runner.output_lines(known))
    return UNDECIDED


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
