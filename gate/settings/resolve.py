"""Combines inputs, config file, environment and defaults, and finds every error before anything is paid for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gate import platforms
from gate.model.policy import Policy
from gate.model.setting import declared
from gate.model.target import Revision, Target
from gate.platforms.interface import Platform
from gate.settings import agent_files, config
from gate.settings.agent_files import configuration_in, instructions_in, revision_of
from gate.settings.credentials import Credentials, needs_key
from gate.settings.declarations import COMMON, Access, Settings, Step, Suite
from gate.settings.reading import Layer, Reading, Typed
from gate.settings.validate import conflicts, conflicts_between, without_wrong_paths


def resolve(
    inputs: Mapping[str, str], environ: Mapping[str, str], *, in_actions: bool, errors: Iterable[str] = ()
) -> Settings:
    given = {name: Typed(text.strip()) for name, text in inputs.items() if text.strip()}
    return _Resolver(given, environ, in_actions, errors).settings()


class _Resolver:
    def __init__(self, given: Layer, environ: Mapping[str, str], in_actions: bool, errors: Iterable[str]) -> None:
        self._given, self._in_actions, self._reading = given, in_actions, Reading(errors)
        self._access = self._reading.group(Access, given)
        self._credentials = Credentials(self._access, given, environ, self._reading, in_actions=in_actions)

    def settings(self) -> Settings:
        read = self._config()
        top, entries = read or ({}, [])
        shared = top | self._given
        step = without_wrong_paths(self._reading.group(Step, shared), [shared, *entries], self._reading)
        layers = self._layers(top, entries) if read else []
        suites = [suite for layer in layers if (suite := self._suite(layer, step))]
        for name, error in conflicts_between(suites, self._given):
            self._reading.error({}, name, error)
        identity = self._identity()
        title = suites[0].title if len(layers) == len(suites) == 1 else self._reading.group(Suite, shared).name
        usable = () if self._reading.errors else tuple(suites)
        errors = tuple(dict.fromkeys(self._reading.errors + self._credentials.missing_keys))
        return Settings(
            title or identity, identity, step, self._access, usable, errors, bool(self._credentials.missing_keys)
        )

    def _layers(self, top: Layer, entries: list[Layer]) -> list[Layer]:
        """Each suite's settings. An input overrides its entry, and that overrides the file's top level."""
        if len(entries) <= 1:
            return [top | entry | self._given for entry in entries or [{}]]
        # `name` then titles the whole report.
        return [_without_name(top) | entry | _without_name(self._given) for entry in entries]

    def _identity(self) -> str:
        asked = self._reading.group(Suite, self._given)
        if asked.platform:
            options = self._reading.group(platforms.load(asked.platform).options_type, self._given)
            asked = replace(asked, target=Target(options=options))
        parts = [str(self._access.config or ""), asked.title]
        return asked.name or " ".join(filter(None, parts)) or "Agent evals"

    def _config(self) -> tuple[Layer, list[Layer]] | None:
        if not self._access.config:
            return {}, []
        return config.read(self._access.config, self._reading.errors)

    def _suite(self, layer: Layer, step: Step) -> Suite | None:
        suite = replace(self._reading.group(Suite, layer), policy=self._reading.group(Policy, layer))
        for name in ("platform", "agent-id"):
            if name not in layer:
                self._reading.error(
                    layer, name, "it is required. If it comes from a secret or variable, that is empty."
                )
        revision, base = self._revisions(suite, layer)
        if not suite.platform:
            return None
        platform = platforms.load(suite.platform)
        self._check_support(platform, suite, layer)
        options = self._reading.group(platform.options_type, layer)
        base_url = self._credentials.base_url(platform, suite, layer)
        api_key = self._credentials.api_key(platform, suite)
        target = Target(suite.agent_id, suite.run_id, options, base_url, api_key, revision)
        suite = replace(
            suite,
            target=target,
            sends_revision=bool(suite.files) and platform.sends_revision(target),
            base=base,
            key_missing=needs_key(platform) and not api_key,
        )
        for name, error in [*platform.errors(target), *conflicts(suite, step, in_actions=self._in_actions)]:
            self._reading.error(layer, name, error)
        # A config file may serve a terminal too, where nothing is skipped.
        if "paths" in self._given and not self._in_actions:
            self._reading.error(
                layer, "paths", "only Actions can list a change's files. Use this CI's own path filter."
            )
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

    def _check_support(self, platform: type[Platform], suite: Suite, layer: Layer) -> None:
        refused = {name for name in platform.refuses if getattr(suite, COMMON[name].attribute)}
        of_others = layer.keys() - COMMON.keys() - declared(platform.options_type).keys()
        for name in sorted(refused | {name for name in of_others if layer[name].text}):
            self._reading.error(layer, name, f"{platform.title} cannot honour it. Remove it for this platform.")

    def _file(self, layer: Layer, name: str, path: Path | None, parse: Callable[[bytes], object]) -> bytes | None:
        """The content of a file that `parse` accepts."""
        if not path:
            return None
        try:
            content = agent_files.read(path)
            parse(content)
        except ValueError as error:
            self._reading.error(layer, name, f"{path} {error}")
            return None
        return content


def _without_name(layer: Layer) -> Layer:
    return {name: typed for name, typed in layer.items() if name != "name"}
