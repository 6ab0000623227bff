"""Combines inputs, config file, environment and defaults, and finds every mistake before anything is paid for."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from gate import platforms
from gate.model import values
from gate.model.policy import Policy
from gate.model.revision import Revision
from gate.model.setting import Setting, declared
from gate.model.target import Target
from gate.platforms.platform import Platform
from gate.rules.names import casefolded
from gate.runtime import files
from gate.settings import revision_files
from gate.settings.access import Access
from gate.settings.address import address
from gate.settings.catalogue import COMMON
from gate.settings.conflicts import conflicts, overwriting_conflicts
from gate.settings.layer import Layer, Typed
from gate.settings.revision_files import configuration_in, instructions_in, revision_of
from gate.settings.settings import Settings
from gate.settings.step import Step
from gate.settings.suite import Suite

G = TypeVar("G")

_UNTYPABLE = re.compile(r"[\0\ud800-\udfff]")
_READ = ("config", "instructions-file", "agent-file", "base-file")
_WRITTEN = ("history-file", "json-report", "junit-report")


def resolve(
    inputs: Mapping[str, str], environ: Mapping[str, str], *, in_actions: bool, mistakes: Iterable[str] = ()
) -> Settings:
    given = {name: Typed(text.strip()) for name, text in inputs.items() if text.strip()}
    return _Resolver(given, environ, in_actions, list(mistakes)).settings()


class _Resolver:
    def __init__(self, given: Layer, environ: Mapping[str, str], in_actions: bool, mistakes: list[str]) -> None:
        self._given, self._environ, self._in_actions, self._mistakes = given, environ, in_actions, mistakes
        self._missing_keys: list[str] = []
        self._access = self._read(Access, given)

    def settings(self) -> Settings:
        config = self._config()
        top, entries = config or ({}, [])
        shared = top | self._given
        step = self._without_wrong_paths(self._read(Step, shared), [shared, *entries])
        layers = self._layers(top, entries) if config else []
        suites = [suite for layer in layers if (suite := self._suite(layer, step))]
        self._check_together(suites)
        identity = self._identity()
        title = suites[0].title if len(layers) == len(suites) == 1 else self._read(Suite, shared).name
        usable = () if self._mistakes else tuple(suites)
        mistakes = tuple(dict.fromkeys(self._mistakes + self._missing_keys))
        return Settings(title or identity, identity, step, self._access, usable, mistakes, bool(self._missing_keys))

    def _layers(self, top: Layer, entries: list[Layer]) -> list[Layer]:
        """Each suite's settings. An input overrides its entry, and that overrides the file's top level."""
        if len(entries) <= 1:
            return [top | entry | self._given for entry in entries or [{}]]
        # `name` then titles the whole report.
        return [_without_name(top) | entry | _without_name(self._given) for entry in entries]

    def _identity(self) -> str:
        asked = self._read(Suite, self._given)
        if asked.platform:
            options = self._read(platforms.load(asked.platform).options_type, self._given)
            asked = replace(asked, target=Target(options=options))
        parts = [str(self._access.config or ""), asked.title]
        return asked.name or " ".join(filter(None, parts)) or "Agent evals"

    def _config(self) -> tuple[Layer, list[Layer]] | None:
        if not self._access.config:
            return {}, []
        from gate.settings import config  # PyYAML is loaded only for those who use it.

        return config.read(self._access.config, self._mistakes)

    def _read(self, group: type[G], layer: Layer) -> G:
        found = {}
        for name, setting in declared(group).items():
            if name in layer:
                try:
                    found[setting.attribute] = _value(setting, layer[name])
                except ValueError as error:
                    self._mistake(layer, name, str(error))
        return group(**found)

    def _suite(self, layer: Layer, step: Step) -> Suite | None:
        suite = replace(self._read(Suite, layer), policy=self._read(Policy, layer))
        for name in ("platform", "agent-id"):
            if name not in layer:
                self._mistake(layer, name, "it is required. If it comes from a secret or variable, that is empty.")
        revision, base = self._revisions(suite, layer)
        if not suite.platform:
            return None
        platform = platforms.load(suite.platform)
        self._check_support(platform, suite, layer)
        options = self._read(platform.options_type, layer)
        base_url, api_key = self._base_url(platform, suite, layer), self._api_key(platform, suite)
        target = Target(suite.agent_id, suite.run_id, options, base_url, api_key, revision)
        suite = replace(
            suite,
            target=target,
            sends_revision=bool(suite.files) and platform.sends_revision(target),
            base=base,
            key_missing=platform.needs_key and not api_key,
        )
        for name, mistake in [*platform.mistakes(target), *conflicts(suite, step, in_actions=self._in_actions)]:
            self._mistake(layer, name, mistake)
        # A config file may serve a terminal too, where nothing is skipped.
        if "paths" in self._given and not self._in_actions:
            self._mistake(layer, "paths", "only Actions can list a change's files. Use this CI's own path filter.")
        return suite

    def _revisions(self, suite: Suite, layer: Layer) -> tuple[Revision, Revision | None]:
        """This commit's, and the one in `base-file`."""
        revision = revision_of(
            self._file(layer, "agent-file", suite.agent_file, configuration_in),
            self._file(layer, "instructions-file", suite.instructions_file, instructions_in),
        )
        base = self._file(
            layer, "base-file", suite.base_file, configuration_in if suite.agent_file else instructions_in
        )
        if base is None:
            return revision, None
        return revision, revision_of(base, None) if suite.agent_file else revision_of(None, base)

    def _check_support(self, platform: type[Platform[Any]], suite: Suite, layer: Layer) -> None:
        refused = {name for name in platform.refuses if getattr(suite, COMMON[name].attribute)}
        of_others = layer.keys() - COMMON.keys() - declared(platform.options_type).keys()
        for name in sorted(refused | {name for name in of_others if layer[name].text}):
            self._mistake(layer, name, f"{platform.title} cannot honour it. Remove it for this platform.")

    def _base_url(self, platform: type[Platform[Any]], suite: Suite, layer: Layer) -> str:
        variable = f"{suite.platform.upper()}_BASE_URL"
        chosen = self._access.base_url or self._environ.get(variable, "").strip()
        if not chosen and self._access.api_key and layer["platform"].where:
            self._mistake(
                {},
                "api-key",
                (
                    "the config file would choose which vendor receives this key. Set platform in the workflow, "
                    f"or pass the key as {platforms.key_variable(suite.platform)}."
                ),
            )
        try:
            if not chosen and not platform.default_url:
                raise ValueError(f"{platform.title} is self-hosted. Set base-url or {variable} to your server.")
            return address(
                chosen or platform.default_url, allow_http=self._access.allow_http, keep_path=platform.keeps_path
            )
        except ValueError as error:
            self._mistake({}, variable if chosen and not self._access.base_url else "base-url", str(error))
            return ""

    def _api_key(self, platform: type[Platform[Any]], suite: Suite) -> str:
        if "api-key" in self._given:
            return self._access.api_key or ""
        variable = platforms.key_variable(suite.platform)
        key = self._environ.get(variable, "").strip()
        if not key and not platform.needs_key:
            return ""
        if not key:
            ways = f"api-key or {variable} from a secret, and check the secret's name" if self._in_actions else variable
            self._missing_keys.append(f"api-key: there is no key. Set {ways}.")
            return ""
        try:
            return values.secret(key)
        except ValueError as error:
            self._mistake({}, variable, str(error))
            return ""

    def _file(self, layer: Layer, name: str, path: Path | None, parse: Callable[[bytes], object]) -> bytes | None:
        """The content of a file that `parse` accepts."""
        if not path:
            return None
        try:
            content = revision_files.read(path)
            parse(content)
        except ValueError as error:
            self._mistake(layer, name, f"{path} {error}")
            return None
        return content

    def _without_wrong_paths(self, step: Step, layers: list[Layer]) -> Step:
        """Reports are written on wrong settings too, so a path that is refused must not stay in force."""
        read = ((name, layer[name].text) for layer in layers for name in _READ if name in layer)
        taken = {os.path.realpath(text): name for name, text in read if not _UNTYPABLE.search(text)}
        refused: dict[str, Any] = {}
        for name in _WRITTEN:
            if path := getattr(step, COMMON[name].attribute):
                other = taken.setdefault(os.path.realpath(path), name)
                why = f"is also {other}. Choose another path" if other != name else files.why_unwritable(path)
                if why:
                    self._mistake(layers[0], name, f"{path} {why}.")
                    refused[COMMON[name].attribute] = None
        return replace(step, **refused)

    def _check_together(self, suites: list[Suite]) -> None:
        suites = [suite for suite in suites if suite.agent_id]
        if len({suite.platform for suite in suites}) > 1:
            for name in sorted({"api-key", "base-url"} & self._given.keys()):
                variable = f"CHATVIA_{COMMON[name].attribute.upper()}"
                self._mistake({}, name, f"it cannot serve several platforms. Set {variable} and the like instead.")
        for name, mistake in overwriting_conflicts(suites):
            self._mistake({}, name, mistake)
        seen: dict[object, str] = {}
        for suite in suites:
            subject = suite.subject.digest
            if subject in seen:
                self._mistake({}, "suites", f"{seen[subject]!r} is listed twice and would be paid for twice. Keep one.")
            elif casefolded(suite.title) in map(casefolded, seen.values()):
                self._mistake({}, "suites", f"two are named {suite.title!r}. Give each its own name.")
            seen[subject] = suite.title

    def _mistake(self, layer: Layer, name: str, text: str) -> None:
        where = layer.get(name, layer.get("", Typed(""))).where
        self._mistakes.append(f"{where}: {name}: {text}" if where else f"{name}: {text}")


def _in_workspace(path: Path) -> bool:
    real, workspace = Path(os.path.realpath(path)), Path.cwd().resolve()
    return real.is_relative_to(workspace) and ".git" not in real.relative_to(workspace).parts


def _without_name(layer: Layer) -> Layer:
    return {name: typed for name, typed in layer.items() if name != "name"}


def _value(setting: Setting, typed: Typed) -> Any:
    if _UNTYPABLE.search(typed.text):
        raise ValueError("it holds a NUL or a broken character. Type it again.")
    value = setting.read(typed.text)
    if typed.where and isinstance(value, Path) and not _in_workspace(value):
        raise ValueError("a path in a config file must stay inside the working directory, out of .git.")
    return value
