"""Combines inputs, config file, environment and defaults, and finds every error before anything is paid for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gate import platforms
from gate.model.policy import Policy
from gate.model.setting import declared
from gate.model.target import Revision, Target
from gate.platforms.interface import Platform
from gate.runtime import documents
from gate.settings import config
from gate.settings.agent_files import configuration_in, instructions_in, revision_of
from gate.settings.credentials import Credentials, needs_key
from gate.settings.declarations import COMMON, Access, Settings, Step, Suite
from gate.settings.reading import Layer, Reading, Typed
from gate.settings.validate import conflicts, conflicts_between, misplaced, without_wrong_paths


def resolve(
    inputs: Mapping[str, str],
    environ: Mapping[str, str],
    *,
    in_actions: bool,
    in_container: bool = False,
    errors: Iterable[str] = (),
) -> Settings:
    given = {name: Typed(text.strip()) for name, text in inputs.items() if text.strip()}
    return _Resolver(given, environ, in_actions, in_container, errors).settings()


class _Resolver:
    def __init__(
        self, given: Layer, environ: Mapping[str, str], in_actions: bool, in_container: bool, errors: Iterable[str]
    ) -> None:
        self._in_container = in_container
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
        for name, error in [
            *conflicts_between(suites, self._given),
            *misplaced(self._given, step, in_actions=self._in_actions),
        ]:
            self._reading.error({}, name, error)
        identity = self._identity()
        title = suites[0].title if len(layers) == len(suites) == 1 else self._reading.group(Suite, shared).name
        usable = () if self._reading.errors else tuple(suites)
        errors = tuple(dict.fromkeys(self._reading.errors + self._credentials.missing_keys))
        return Settings(
            title or identity, identity, step, self._access, usable, errors, tuple(self._credentials.missing_keys)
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
        is_local = suite.platform is not None and suite.platform not in platforms.HOSTED
        hint = "If it comes from a secret or variable, that is empty."
        if not self._in_actions:
            hint = "Pass it as a flag or in --config. The workflow's inputs are not read."
        for name in ("platform",) if is_local else ("platform", "agent-id"):
            if name not in layer:
                self._reading.error(layer, name, f"it is required. {hint}")
        revision, base = self._revisions(suite, layer)
        if not suite.platform:
            return None
        platform = platforms.load(suite.platform)
        self._check_support(platform, suite, layer)
        options = self._reading.group(platform.options_type, layer)
        base_url = self._credentials.base_url(platform, suite, layer)
        api_key = self._credentials.api_key(platform, suite)
        target = Target(suite.agent_id or "", suite.run_id, options, base_url, api_key, revision, suite.policy.critical)
        suite = replace(
            suite,
            target=target,
            sends_revision=(bool(suite.files) or options.runs_command) and platform.sends_revision(target),
            base=base,
            key_missing=needs_key(platform) and not api_key,
        )
        for name, error in [*platform.errors(target), *conflicts(suite, step, in_actions=self._in_actions)]:
            self._reading.error(layer, name, error)
        if options.runs_command:
            self._check_command(layer, is_local=is_local)
        return suite

    def _check_command(self, layer: Layer, *, is_local: bool) -> None:
        name = "platform" if is_local else "command"
        if self._in_container:
            remedy = "Use the native action: add /native to the action's name in `uses`."
            self._reading.error(layer, name, f"the container action cannot run the repository's commands. {remedy}")
        elif name not in self._given:
            # Else a pull request could make a step run its code, just by editing the config file.
            self._reading.error(
                layer, name, "a config file cannot make a step run commands. Set it on the step itself."
            )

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
        refused = {name for name in platform.refuses if _is_set(name, suite)}
        of_others = layer.keys() - COMMON.keys() - declared(platform.options_type).keys()
        for name in sorted(refused | {name for name in of_others if layer[name].text}):
            self._reading.error(layer, name, f"{platform.title} cannot honour it. Remove it for this platform.")

    def _file(self, layer: Layer, name: str, path: Path | None, parse: Callable[[bytes], object]) -> bytes | None:
        """The content of a file that `parse` accepts."""
        if not path:
            return None
        try:
            content = documents.read(path)
            parse(content)
        except ValueError as error:
            self._reading.error(layer, name, f"{path} {error}")
            return None
        return content


def _is_set(name: str, suite: Suite) -> bool:
    setting = COMMON[name]
    value = getattr(suite.policy if setting.group is Policy else suite, setting.attribute)
    # A limit of 0 is set, though it equals False.
    return value is not None and value is not False and value != ()


def _without_name(layer: Layer) -> Layer:
    return {name: typed for name, typed in layer.items() if name != "name"}
