"""What stands in the way of a pass, and the exception that carries it to the report."""

from dataclasses import dataclass

from gate.model.reason import Reason


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that stands in the way of a pass.

    `cause` and `remedy` are rendered as Markdown, so they hold only our own words, numbers and validated ids.
    Names and values from outside go in `quotes`. A platform's own sentences go in `said`: they can quote a customer,
    so `details` governs them, and the cause and the remedy must be enough without them.
    """

    reason: Reason
    cause: str
    remedy: str
    quotes: tuple[str, ...] = ()
    said: str = ""


def finding(reason: Reason, *quotes: str, cause: str = "", remedy: str = "", said: str = "") -> Finding:
    return Finding(reason, cause or reason.cause, remedy or reason.remedy, tuple(filter(None, quotes)), said)


class GateError(Exception):
    """An expected way for a step to go wrong. It ends as a finding in the report, never as a traceback."""

    def __init__(self, reason: Reason, *quotes: str, cause: str = "", remedy: str = "", said: str = "") -> None:
        super().__init__(reason.code)
        self.reason = reason
        self.finding = finding(reason, *quotes, cause=cause, remedy=remedy, said=said)
