"""The settings of a step, once they are read."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from gate.settings.access import Access
from gate.settings.step import Step
from gate.settings.suite import Suite


@dataclass(frozen=True)
class Settings:
    """With mistakes there are no suites, but the rest is usable, so that the mistakes can be reported."""

    title: str
    identity: str
    """Names the PR comment. It rests on the inputs alone, so that a broken config file still finds it."""
    step: Step
    access: Access
    suites: tuple[Suite, ...]
    mistakes: tuple[str, ...]
    key_missing: bool

    @property
    def subject(self) -> str:
        """What the step tests, which tells apart the legs of a matrix that share a name."""
        return "".join(f"{urlsplit(suite.target.base_url).hostname}{suite.subject}" for suite in self.suites)

    @property
    def wants_history(self) -> bool:
        return any(self.step.history_file or suite.policy.max_regressions is not None for suite in self.suites)
