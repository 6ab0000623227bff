"""The settings of a step, once they are read."""

from dataclasses import dataclass

from gate.settings.access import Access
from gate.settings.step import Step
from gate.settings.suite import Suite


@dataclass(frozen=True)
class Settings:
    """With mistakes the step's own settings are still usable, so that the mistakes can be reported."""

    title: str
    identity: str
    """Names the PR comment. It rests on the inputs alone, so that a broken config file still finds it."""
    step: Step
    access: Access
    suites: tuple[Suite, ...]
    """Empty if there is any mistake but a missing key, which a skipped suite does not need."""
    mistakes: tuple[str, ...]
    key_missing: bool

    @property
    def subject(self) -> str:
        """What the step tests, which tells apart the legs of a matrix that share a name."""
        return "".join(suite.subject.digest for suite in self.suites)
