"""One suite of a step: what is tested, and how it is judged."""

from dataclasses import dataclass, field
from pathlib import Path

from gate.model import values
from gate.model.policy import Policy
from gate.model.setting import BOOLEAN, choice, setting
from gate.model.subject import Subject
from gate.model.target import Target
from gate.platforms import PLATFORMS


@dataclass(frozen=True)
class Suite:
    """Settings that each entry of a config file's `suites` may have."""

    platform: str = choice(PLATFORMS, f"Required. One of {', '.join(f'`{name}`' for name in PLATFORMS)}.")
    agent_id: str = setting(values.identifier, "Required. The agent on that platform.")
    name: str | None = setting(
        values.short_text,
        "Title of the report, and identity of its comment and history. Unset, it is the platform and agent id.",
    )
    run_id: str | None = setting(values.identifier, "Judge this existing run and start nothing. Not on ResponseCX.")
    fail_fast: bool = setting(
        values.boolean, "Stop waiting once the verdict is certain to be fail. Not on ResponseCX.", "false", BOOLEAN
    )
    instructions_file: Path | None = setting(
        Path,
        "The prompt to test. It is sent with the run where the platform allows, written to `staging-agent-id` where "
        "that is set, and otherwise compared with the live agent. Not on ResponseCX.",
    )
    agent_file: Path | None = setting(
        Path,
        "ElevenLabs and Vapi: the agent's whole configuration, in JSON or YAML, sent with the run. "
        "`instructions-file` may replace its prompt.",
    )

    # Filled in from the other groups of settings.
    policy: Policy = field(default_factory=Policy)
    target: Target = field(default_factory=Target)

    @property
    def subject(self) -> Subject:
        options = self.target.options
        return Subject(self.platform, self.agent_id, options.scope, options.version)

    @property
    def title(self) -> str:
        return self.name or self.subject.title
