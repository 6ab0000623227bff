"""Every setting by name. The action's inputs, the flags, the config schema and the docs derive from here."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from gate import platforms
from gate.model.options import Options
from gate.model.policy import Policy
from gate.model.setting import Setting, declared
from gate.platforms import PLATFORMS
from gate.settings.access import Access
from gate.settings.step import Step
from gate.settings.suite import Suite

COMMON = declared(Suite, Policy, Step, Access)


def options_of(platform: str) -> dict[str, Setting]:
    return declared(platforms.load(platform).options_type)


@cache
def all_settings() -> dict[str, Setting]:
    """The common settings and every platform's options. An option that several have gets the help of each."""
    options: dict[str, Setting] = {}
    for platform in PLATFORMS:
        title = platforms.load(platform).title
        for name, option in options_of(platform).items():
            help = f"{title}: {option.help}"
            if name in options:
                option = _widest(options[name], option)
                help = f"{options[name].help} {help}"
            options[name] = replace(option, help=help, group=Options)
    return COMMON | options


def _widest(one: Setting, other: Setting) -> Setting:
    return max(one, other, key=lambda option: option.schema.get("maximum", 0))


def settings_for(names: Iterable[str], platform: str = "") -> dict[str, Setting]:
    """A catalogue that has each of `names` that exists. It loads all platforms only if it must, as that takes time."""
    platform = platform.strip().lower()
    near = COMMON | (options_of(platform) if platform in PLATFORMS else {})
    return near if near.keys() >= set(names) else all_settings()
