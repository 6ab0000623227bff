"""Every setting, declared once. The action's inputs, the flags, the config schema and the docs derive from here."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from pathlib import Path
from typing import Any

from gate.platforms import PLATFORMS
from gate.settings import values


@dataclass(frozen=True)
class Setting:
    name: str
    read: Callable[[str], Any]
    help: str
    default: str
    """As the docs show it. Empty for none."""
    schema: dict[str, Any]
    group: type

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def is_list(self) -> bool:
        return self.schema is _LIST

    @property
    def is_secret(self) -> bool:
        return self.read is values.secret


_TEXT: dict[str, Any] = {"type": ["string", "number"]}
_LIST: dict[str, Any] = {"type": ["array", "string"], "items": _TEXT}
_BOOLEAN: dict[str, Any] = {"type": "boolean"}


def _setting(read: Callable[[str], Any], help: str, default: str = "", schema: dict[str, Any] = _TEXT) -> Any:
    value = read(default) if default or schema is _LIST else None
    return field(default=value, repr=read is not values.secret, metadata={"setting": (read, help, default, schema)})


def _choice(words: tuple[str, ...], help: str, default: str = "") -> Any:
    return _setting(values.word(*words), help, default, {"enum": list(words)})


def _whole(lowest: int, highest: int, help: str, default: str = "") -> Any:
    schema = {"type": "integer", "minimum": lowest, "maximum": highest}
    return _setting(values.whole(lowest, highest), help, default, schema)


@dataclass(frozen=True)
class Suite:
    """Settings that each entry of a config file's `suites` may have."""

    platform: str = _choice(PLATFORMS, f"Required. One of {', '.join(f'`{name}`' for name in PLATFORMS)}.")
    agent_id: str = _setting(values.identifier, "Required. The agent on that platform.")
    name: str | None = _setting(
        values.short_text,
        "Title of the report, and identity of its comment and history. Unset, it is the platform and agent id.",
    )
    min_pass_rate: Decimal = _setting(
        values.percent, "Percent of cases that must pass: `90`, `90%`, `92.5`. `0.9` is refused as ambiguous.", "90"
    )
    critical: tuple[str, ...] = _setting(
        values.lines, "Case names or globs, one a line, that must pass whatever the rate.", schema=_LIST
    )
    quarantine: tuple[str, ...] = _setting(
        values.lines, "Case names or globs, one a line, that are shown but left out of the verdict.", schema=_LIST
    )
    max_regressions: int | None = _whole(
        0, 100_000, "How many confirmed regressions are tolerated. Unset, they are shown and not gated."
    )
    confirm_runs: int = _whole(
        0, 10, "Most extra runs spent confirming suspected regressions. Used only with `max-regressions`.", "2"
    )
    run_id: str | None = _setting(values.identifier, "Judge this existing run and start nothing. Not on ResponseCX.")
    fail_fast: bool = _setting(
        values.boolean, "Stop waiting once the verdict is certain to be fail. Not on ResponseCX.", "false", _BOOLEAN
    )
    instructions_file: Path | None = _setting(
        Path, "Chatvia: the agent's live instructions must equal this file, before and after the run."
    )
    limit: int | None = _whole(
        1, 20, "ResponseCX: gate on the newest 1 to 20 evals on purpose. Unset, the whole suite must fit in 20."
    )
    eval_status: tuple[str, ...] = _setting(
        values.statuses, "ResponseCX: only evals with these statuses, one a line. Each is one call.", schema=_LIST
    )
    agent_version: str | None = _setting(
        values.short_text, "ElevenLabs branch (name or id) or Retell version number to test."
    )
    suite_id: str | None = _setting(values.identifier, "Vapi: the simulation suite. Required there.")

    @property
    def title(self) -> str:
        # Without agent-version: a PR's version shares the history of the base branch's.
        parts = (self.platform, self.agent_id, self.suite_id, *self.eval_status)
        return self.name or " ".join(filter(None, parts))


@dataclass(frozen=True)
class Step:
    """Settings of the whole step. A config file may have them at its top level."""

    timeout: float = _setting(values.duration, "For the whole step: `90` (seconds), `90s`, `15m`, `1h`.", "30m")
    fail_on: str = _choice(
        ("any", "fail", "never"),
        "`any`: fail and inconclusive are red. `fail`: only fail. `never`: report only.",
        "any",
    )
    comment_mode: str = _choice(
        ("always", "on-failure", "never"),
        "`always`, `on-failure` (still updates an existing comment to green) or `never`.",
        "always",
    )
    details: str = _choice(
        ("auto", "full", "none"),
        "Whether questions, answers and reasons are written anywhere: `full`, `none`, "
        "or `auto` (none unless the repository is known to be private).",
        "auto",
    )
    status_context: str | None = _setting(
        values.short_text, "Also set a commit status of this name on the commit under test."
    )
    history_file: Path | None = _setting(Path, "Where recent results of the base branch are read and written.")
    json_report: Path | None = _setting(Path, "Path to write the JSON report to.")
    junit_report: Path | None = _setting(Path, "Path to write JUnit XML to.")


@dataclass(frozen=True)
class Access:
    """Settings that are never config keys: a file in a PR must not choose where a key is sent."""

    api_key: str | None = _setting(
        values.secret, "The platform's key. Unset, it is read from `CHATVIA_API_KEY`, `VAPI_API_KEY` and so on."
    )
    base_url: str | None = _setting(
        str,
        "The platform's address. Unset, it is `CHATVIA_BASE_URL` and so on, else the vendor's host. "
        "Chatvia has no default.",
    )
    allow_http: bool = _setting(values.boolean, "Permit plain HTTP to a host other than loopback.", "false", _BOOLEAN)
    github_token: str | None = _setting(values.secret, "Token for the comment, the status and the history artifact.")
    config: Path | None = _setting(Path, "YAML file with shared settings at the top and a `suites` list.")


def _declared() -> dict[str, Setting]:
    settings = (
        Setting(item.name.replace("_", "-"), *item.metadata["setting"], group=group)  # type: ignore[misc]
        for group in (Suite, Step, Access)
        for item in fields(group)
    )
    return {setting.name: setting for setting in settings}


SETTINGS = _declared()


@dataclass(frozen=True)
class Typed:
    """A value as it was typed, and where."""

    text: str
    where: str = ""
    """File and line, for a value from the config file."""


Layer = dict[str, Typed]


@dataclass(frozen=True)
class Target:
    """One suite, with all that is needed to reach it."""

    suite: Suite
    base_url: str
    api_key: str = field(repr=False)
    instructions: str | None = field(default=None, repr=False)
