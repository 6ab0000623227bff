"""Every setting, declared once. The action's inputs, the flags, the config schema and the docs derive from here."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from gate import platforms
from gate.model import values
from gate.model.policy import Policy
from gate.model.setting import BOOLEAN, LIST, Setting, choice, declared, setting
from gate.model.target import Options, Revision, Subject, Target
from gate.platforms import PLATFORMS
from gate.rules.matching import patterns


@dataclass(frozen=True)
class Suite:
    """Settings that each entry of a config file's `suites` may have."""

    platform: str = choice(PLATFORMS, f"Required. One of {', '.join(f'`{name}`' for name in PLATFORMS)}.")
    agent_id: str = setting(values.identifier, "The agent. Required on a hosted platform.")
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
        return self.sends_revision and self.policy.compares and not self.run_id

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
        return self.policy.compares and not self.may_run_base


@dataclass(frozen=True)
class Step:
    """Settings of the whole step. A config file may have them at its top level."""

    timeout: float = setting(values.duration, "For the whole step: `90` (seconds), `90s`, `15m`, `1h30m`.", "30m")
    fail_on: str = choice(
        ("any", "fail", "never"),
        "`any`: fail and inconclusive are red. `fail`: only fail. `never`: report only.",
        "any",
    )
    comment_mode: str = choice(
        ("always", "on-failure", "never"),
        "`always`, `on-failure` (still updates an existing comment to green) or `never`.",
        "always",
    )
    details: str = choice(
        ("auto", "full", "none"),
        "Whether questions, answers, reasons and the platform's error texts are written anywhere: `full`, `none`, "
        "or `auto` (none unless the repository is known to be private, or a person is at the terminal).",
        "auto",
    )
    status_context: str | None = setting(
        values.short_text, "Also set a commit status of this name on the commit under test."
    )
    history_file: Path | None = setting(
        Path, "Where the base branch's recent results are written, and read if there are no artifacts."
    )
    history_branch: str | None = setting(
        values.branch_name,
        "Keep the history on this branch, which the gate creates. The base branch's job needs `contents: write`.",
    )
    base_ref: str | None = setting(
        values.git_ref,
        "Outside Actions: the git ref to compare with. It supplies the base's checkout or file, and the changed files "
        "for `paths`.",
    )
    json_report: Path | None = setting(Path, "Path to write the JSON report to.")
    junit_report: Path | None = setting(Path, "Path to write JUnit XML to.")

    @property
    def keeps_history(self) -> bool:
        return bool(self.history_file or self.history_branch)


@dataclass(frozen=True)
class Access:
    """Settings that are never config keys: a file in a PR must not choose where a key is sent."""

    api_key: str | None = setting(
        values.secret, "The platform's key. Unset, it is read from `CHATVIA_API_KEY`, `VAPI_API_KEY` and so on."
    )
    base_url: str | None = setting(
        str,
        "The platform's address. Unset, it is `CHATVIA_BASE_URL` and so on, else the vendor's host. "
        "Chatvia and Mastra have no default.",
    )
    allow_http: bool = setting(values.boolean, "Permit plain HTTP to a host other than loopback.", "false", BOOLEAN)
    github_token: str | None = setting(
        values.secret, "The token for the comment, the status, the history's artifacts and the repository's files."
    )
    config: Path | None = setting(Path, "YAML file with shared settings at the top and a `suites` list.")


@dataclass(frozen=True)
class Settings:
    """With errors the step's own settings are still usable, so that the errors can be reported."""

    title: str
    identity: str
    """Names the PR comment. It rests on the inputs alone, so that a broken config file still finds it."""
    step: Step
    access: Access
    suites: tuple[Suite, ...]
    """Empty if there is any error but a missing key, which a skipped suite does not need."""
    errors: tuple[str, ...]
    missing_keys: tuple[str, ...]
    """Those of the errors that are about a missing key."""

    @property
    def subject(self) -> str:
        """What the step tests, which tells apart the legs of a matrix that share a name."""
        return "".join(suite.subject.digest for suite in self.suites)


COMMON = declared(Suite, Policy, Step, Access)


def options_of(platform: str) -> dict[str, Setting]:
    return declared(platforms.load(platform).options_type)


@cache
def all_settings() -> dict[str, Setting]:
    """The common settings and every platform's options. An option that several have gets the help of each."""
    options: dict[str, Setting] = {}
    titles: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for platform in PLATFORMS:
        for name, option in options_of(platform).items():
            options[name] = _widest(options.get(name, option), option)
            titles[name][option.help].append(platforms.load(platform).title)
    for name, option in options.items():
        helps = (f"{', '.join(sharing)}: {help}" for help, sharing in titles[name].items())
        options[name] = replace(option, help=" ".join(helps), group=Options)
    return COMMON | options


def _widest(one: Setting, other: Setting) -> Setting:
    return max(one, other, key=lambda option: option.schema.get("maximum", 0))


def settings_for(names: Iterable[str], platform: str = "") -> dict[str, Setting]:
    """A catalogue that has each of `names` that exists. It loads all platforms only if it must, as that takes time."""
    platform = platform.strip().lower()
    near = COMMON | (options_of(platform) if platform in PLATFORMS else {})
    return near if near.keys() >= set(names) else all_settings()
