"""Where exceptions end: as findings if they bear on the verdict, as warnings if they do not."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from gate.log import Log
from gate.reasons import Finding, Problem, Reason, finding


@contextmanager
def collecting(trouble: list[Finding], log: Log) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        trouble.append(problem.finding)
    except Exception as error:
        log.debug(traceback.format_exc())
        trouble.append(finding(Reason.INTERNAL_ERROR, type(error).__name__))


@contextmanager
def saving(what: str, log: Log) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warn(f"{what} could not be written: {error.strerror}. Check the path and the free space.")
    except Problem as problem:
        log.warn(f"{what} was not written. {problem.finding.cause}")
