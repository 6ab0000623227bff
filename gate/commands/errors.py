"""Where exceptions end: as findings if they bear on the verdict, as warnings if they do not."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gate.model.reason import Finding, GateError, Reason, finding
from gate.report import terminal
from gate.runtime.log import Log


@contextmanager
def collecting(findings: list[Finding], log: Log) -> Iterator[None]:
    try:
        yield
    except GateError as error:
        findings.append(error.finding)
    except Exception as error:
        # Without the exception's message, which can quote a case.
        log.debug("".join(["Traceback:\n", *traceback.format_tb(error.__traceback__), type(error).__name__]))
        findings.append(finding(Reason.INTERNAL_ERROR, type(error).__name__, said=str(error)))


@contextmanager
def saving(what: str, log: Log) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warn(f"{what} could not be written: {error.strerror}. Check the path and the free space.")
    except GateError as error:
        log.warn(f"{what} was not written. {error.finding.cause}")


def show_findings(findings: Iterable[Finding], log: Log, *, details: bool, prefix: str = "") -> None:
    """For the commands that have no report."""
    for found in findings:
        log.line(f"❌ {prefix}{found.reason.title}")
        shown = found if details else replace(found, said="")
        for line in [*terminal.cause(shown), f"What to do: {found.remedy}"]:
            log.line(f"   {line}")
