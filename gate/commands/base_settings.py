"""What a change did to a suite's own settings, as the workflow and the config file on each side show."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from gate.commands.commits import Commits, find_commits
from gate.commands.context import Context
from gate.forge.interface import ForgeError
from gate.model.policy import Policy
from gate.model.reason import GateError
from gate.model.setting import declared
from gate.settings import config
from gate.settings.declarations import COMMON, Suite, options_of
from gate.settings.workflows import Texts, steps_in

FILE_SETTINGS = ("agent-file", "instructions-file")
_IDENTIFYING = ("platform", "agent-id", "name", "suite-id", "command", *FILE_SETTINGS)
"""The settings that identify a suite across commits, the most telling first."""


class UnknownFiles(Exception):
    """The change may have switched the suite to other files, and the workflow does not show the base's."""


@dataclass(frozen=True)
class ChangedSettings:
    before: Mapping[str, str] = field(default_factory=dict)
    """The base's text of each setting that the change altered. It is empty where the base had none."""
    policy: Policy | None = None
    """The base's, if the change is known to have altered it."""


async def changed_settings(suite: Suite, context: Context) -> ChangedSettings:
    """Whatever cannot be found out is left out."""
    with suppress(ForgeError, GateError, ValueError):
        edited = await context.ask(_edited_files(context)) if (await context.ci).in_change else []
        if edited:
            sides = await context.ask(_Sides.read(await find_commits(suite, context), context))
            before, after = sides.settings_of(suite)
            if before is not None and after is not None:
                return _altered_settings(before, after, suite)
    return ChangedSettings()


async def files_on_base(suite: Suite, commits: Commits, context: Context) -> Sequence[Path | None]:
    """The base's `agent-file` and `instructions-file`. Raises UnknownFiles, or a ForgeError."""
    same = (suite.agent_file, suite.instructions_file)
    if not await _edited_files(context):
        return same
    sides = await _Sides.read(commits, context)
    before, after = sides.settings_of(suite)
    unseen = [path for name, path in zip(FILE_SETTINGS, same, strict=True) if path and name not in (after or {})]
    if any(map(sides.newly_mentions, unseen)):
        raise UnknownFiles
    if after is None:
        return same
    if before is None:
        return None, None
    texts = [(before.get(name, ""), after.get(name, "")) for name in FILE_SETTINGS]
    if sides.job_differs and any("$" in old + new for old, new in texts):
        raise UnknownFiles
    paths = []
    for name, (old, new), path in zip(FILE_SETTINGS, texts, same, strict=True):
        switched = old != new and _is_in_force(name, new, suite)
        paths.append((Path(old) if old else None) if switched else path)
    return paths


async def _edited_files(context: Context) -> list[str]:
    """The job's files and the config file, as far as the change may have touched them."""
    names, path = await job_files(context), context.settings.access.config
    # Behind a link or in a submodule, the config changes under another name. Reading it is the only test.
    return [*names, name] if path and (name := context.repository_path(path)) else names


async def job_files(context: Context) -> list[str]:
    changed = await context.changed_files
    return await context.once(context.forge.job_files, None if changed is None else tuple(changed))


@dataclass(frozen=True)
class _Side:
    job_text: bytes
    suites: list[Texts]
    """The settings of each suite that a step in that text runs."""


@dataclass(frozen=True)
class _Sides:
    before: _Side
    after: _Side

    @classmethod
    async def read(cls, commits: Commits, context: Context) -> "_Sides":
        names, own_config = await job_files(context), context.settings.access.config
        old = [await _content(commits.base, name, context) for name in names]
        new = [await _content(commits.tested, name, context) for name in names]
        old_steps, new_steps = ([step for text in texts for step in steps_in(text)] for texts in (old, new))
        if own_config and not any(_config_of(step, context) == own_config for step in new_steps):
            # The change left this step alone, so only its config can differ.
            old_steps = new_steps = [{"config": str(own_config)}]
        before, after = await asyncio.gather(
            _suites_of(old_steps, commits.base, context), _suites_of(new_steps, commits.tested, context)
        )
        return cls(_Side(b"\n".join(old), before), _Side(b"\n".join(new), after))

    @property
    def job_differs(self) -> bool:
        return self.before.job_text != self.after.job_text

    def newly_mentions(self, path: Path) -> bool:
        mention = re.compile(rb"(?<![\w.-])" + re.escape(path.name.encode()) + rb"(?![\w.-])")
        return len(mention.findall(self.after.job_text)) != len(mention.findall(self.before.job_text))

    def settings_of(self, suite: Suite) -> tuple[Texts | None, Texts | None]:
        """On the base and in the change. None for a side that does not show the suite."""
        matching = [
            each for each in self.after.suites if all(_is_in_force(n, each[n], suite) for n in _identifying(each))
        ]
        after = max(matching, key=lambda each: len(_identifying(each)), default=None)
        if after is None or after in self.before.suites:
            return after, after
        replaced = [each for each in self.before.suites if each not in self.after.suites]
        if len(self.after.suites) > 1:
            replaced = [each for each in replaced if _is_same_agent(each, after)]
        return max(replaced, key=lambda each: [each.get(n) == after.get(n) for n in _IDENTIFYING], default=None), after


def _identifying(texts: Texts) -> list[str]:
    return [name for name in _IDENTIFYING if texts.get(name) and "$" not in texts[name]]


def _is_same_agent(one: Texts, other: Texts) -> bool:
    same_name = "name" in one and one["name"] == other.get("name")
    return same_name or all(one.get(name) == other.get(name) for name in ("platform", "agent-id"))


def _config_of(step: Texts, context: Context) -> Path | None:
    named = step.get("config", "")
    if "$" in named:
        return context.settings.access.config
    return Path(named) if named else None


async def _suites_of(steps: Sequence[Texts], commit: str | None, context: Context) -> list[Texts]:
    suites = []
    entries_of: dict[Path, list[Texts]] = {}
    for step in steps:
        path = _config_of(step, context)
        if path and path not in entries_of:
            entries_of[path] = await _config_entries(commit, path, context)
        entries = entries_of[path] if path else [{}]
        # With several entries, the step's name is the title of the whole report.
        given = {name: text for name, text in step.items() if name != "name" or len(entries) == 1}
        suites += [entry | given for entry in entries]
    return suites


async def _config_entries(commit: str | None, path: Path, context: Context) -> list[Texts]:
    name = context.repository_path(path)
    layers = config.parse(await _content(commit, name, context), path, []) if name else None
    if layers is None:
        return []
    top, entries = layers
    if len(entries) > 1:
        top.pop("name", None)
    return [{name: typed.text for name, typed in (top | entry).items() if name} for entry in entries or [{}]]


async def _content(commit: str | None, name: str, context: Context) -> bytes:
    stored = await context.file_under_either_name(commit, name)
    return stored if isinstance(stored, bytes) else b""


def _is_in_force(name: str, text: str, suite: Suite) -> bool:
    """Whether the suite has this value. An input may override a file's, or the text may be another step's."""
    setting = (COMMON | options_of(suite.platform)).get(name)
    if setting is None:
        return False
    holders = (suite, suite.policy, suite.target.options)
    actual = next((getattr(each, setting.attribute) for each in holders if isinstance(each, setting.group)), None)
    text = text or setting.default
    try:
        return bool(setting.read(text) == actual) if text else actual in (None, ())
    except ValueError:
        return False


def _altered_settings(before: Texts, after: Texts, suite: Suite) -> ChangedSettings:
    altered = {
        name: old
        for name in sorted(before.keys() | after.keys())
        if (old := before.get(name, "")) != after.get(name, "")
        and "${{" not in old
        and _is_in_force(name, after.get(name, ""), suite)
        and not _is_in_force(name, old, suite)
    }
    policy = suite.policy
    for name, setting in declared(Policy).items():
        if name in altered:
            value = setting.read(altered[name]) if altered[name] else getattr(Policy(), setting.attribute)
            policy = replace(policy, **{setting.attribute: value})
    return ChangedSettings(altered, policy if policy != suite.policy else None)
