"""One suite of a step: what is tested, and how it is judged."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from gate.model import values
from gate.model.policy import Policy
from gate.model.revision import Revision
from gate.model.setting import BOOLEAN, LIST, choice, setting
from gate.model.subject import Subject
from gate.model.target import Target
from gate.platforms import PLATFORMS
from gate.rules.paths import patterns


@dataclass(frozen=True)
class Suite:
    """Settings that each entry of a config file's `suites` may have."""

    platform: str = choice(PLATFORMS, f"Required. One of {', '.join(f'`{name}`' for name in PLATFORMS)}.")
    agent_id: str = setting(values.identifier, "Required. The agent on that platform.")
    name: str | None = setting(
        values.short_text,
        "Title of the report, and the identity of its comment. Unset, it is the platform and agent id.",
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

    base_file: Path | None = setting(
        Path,
        "The base's version of `agent-file` if that is set, else of `instructions-file`. "
        "Unset, it is the same path at the base commit.",
    )
    paths: tuple[str, ...] = setting(
        patterns,
        "Globs, one a line, as in GitHub's own filter. A pull request that changes none of them starts no run.",
        schema=LIST,
    )
    # Filled in from the other groups of settings.
    policy: Policy = field(default_factory=Policy)
    target: Target = field(default_factory=Target)
    sends_revision: bool = False
    base: Revision | None = None
    """The content of `base-file`."""
    key_missing: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(filter(None, (self.agent_file, self.instructions_file)))

    @property
    def may_run_base(self) -> bool:
        return self.sends_revision and self.policy.max_regressions is not None and not self.run_id

    @property
    def subject(self) -> Subject:
        options = self.target.options
        files = tuple(path.as_posix() for path in self.files)
        host = urlsplit(self.target.base_url).hostname
        return Subject(self.platform, self.agent_id, options.scope, options.version, files, host, options.grading)

    @property
    def title(self) -> str:
        return self.name or self.subject.title

    @property
    def needs_history(self) -> bool:
        return self.policy.max_regressions is not None and not self.may_run_base
