"""Reads the command line."""

import argparse
import re
import sys
from collections.abc import Collection, Iterable, Sequence

from gate import __version__
from gate.model import values
from gate.model.setting import Setting
from gate.settings.declarations import COMMON, all_settings, settings_for

_COMMANDS = {
    "init": "Write this repository's workflow. Starts no run and overwrites nothing.",
    "run": "Run the eval suite, and gate on its results.",
    "check": "Validate the settings and try the key. Starts no run.",
    "history": "Print the pass rate over time, and the broken, slipping and flakiest cases.",
    "demo": "Show the gate on a simulated agent. Needs no account.",
}
_EPILOG = """\
examples:
  eval-gate init
  eval-gate run --platform pytest --max-regressions 0 --base-ref main
  export CHATVIA_API_KEY=...
  eval-gate run --platform chatvia --base-url https://chat.example.com --agent-id a3f9c2e17b4d08

The key is read from the platform's variable (CHATVIA_API_KEY, RESPONSECX_API_KEY, ...), never from a flag.

exit codes:
  0 pass   1 fail   2 wrong settings, key or agent   3 inconclusive"""
_HISTORY_FLAGS = {
    "--history-branch": ("BRANCH", "Read this branch, as git last fetched it from origin. Default: eval-history."),
    "--history-file": ("FILE", "Read this file instead, such as the one in a downloaded artifact."),
}
_PLACEHOLDERS = {
    "rate": "PERCENT",
    "increase": "PERCENT",
    "timeout": "TIME",
    "report": "FILE",
    "config": "FILE",
    "on": "WHEN",
}


def parse(argv: Sequence[str]) -> tuple[str, dict[str, str], list[str]]:
    """The command, its settings as text, and the errors in their names. Raises SystemExit as argparse does."""
    flags = _flags(argv)
    parser = _parser(flags.values())
    namespace, unknown = parser.parse_known_args(argv)
    if not namespace.subcommand:
        parser.print_help(sys.stderr)
        parser.exit(2)
    if unknown and namespace.subcommand == "demo":
        parser.error("demo takes no arguments")
    if unknown and namespace.subcommand == "history":
        parser.error(f"history takes only {' and '.join(_HISTORY_FLAGS)}")
    typed = {name: getattr(namespace, setting.attribute, None) for name, setting in flags.items()}
    given = {name: "\n".join(texts) if flags[name].is_list else texts[-1] for name, texts in typed.items() if texts}
    return namespace.subcommand, given, _unknown(unknown, flags)


def _names(arguments: Sequence[str]) -> list[str]:
    return [argument.lstrip("-").partition("=")[0] for argument in arguments if argument.startswith("--")]


def _flags(argv: Sequence[str]) -> dict[str, Setting]:
    named = re.search(r"--platform[= ](\S+)", " ".join(argv))
    known = all_settings() if "-h" in argv else settings_for(_names(argv), named[1] if named else "")
    return {name: setting for name, setting in known.items() if not setting.is_secret}


def _unknown(arguments: list[str], flags: Iterable[str]) -> list[str]:
    # Values are never repeated: one may be a key.
    errors = []
    for name in _names(arguments):
        if name in COMMON:
            errors.append(f"--{name}: a flag would show the secret in the process list. Use the environment.")
        else:
            near = values.nearest(name, flags)
            errors.append(f"--{name} is not a flag. " + (f"Did you mean --{near}?" if near else "See --help."))
    if arguments and not errors:
        errors.append("An argument belongs to no flag. Quote a value that has spaces.")
    return errors


def _parser(flags: Collection[Setting]) -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    description = "A CI gate for the eval suites of AI agents."
    parser = argparse.ArgumentParser("eval-gate", description=description, epilog=_EPILOG, formatter_class=raw)
    parser.add_argument("--version", action="version", version=f"eval-gate {__version__}")
    commands = parser.add_subparsers(dest="subcommand", title="commands", metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        takes_settings = name not in ("demo", "history")
        epilog = _EPILOG if takes_settings else None
        command = commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, formatter_class=raw, allow_abbrev=False
        )
        for setting in flags if takes_settings else ():
            _add(command, setting)
    for flag, (metavar, text) in _HISTORY_FLAGS.items():
        commands.choices["history"].add_argument(flag, action="append", metavar=metavar, help=text)
    return parser


def _add(command: argparse.ArgumentParser, setting: Setting) -> None:
    text = setting.help.replace("`", "").replace("%", "%%").replace(", one a line,", "").replace(", one a line", "")
    if setting.is_list:
        text += " May be repeated."
    if setting.default:
        text += f" Default: {setting.default}."
    flag, last_word = f"--{setting.name}", setting.name.split("-")[-1]
    if setting.read is values.boolean:
        command.add_argument(flag, action="append", nargs="?", const="true", metavar="true|false", help=text)
    else:
        metavar = "GLOB" if setting.read is values.lines else _PLACEHOLDERS.get(last_word, last_word.upper())
        command.add_argument(flag, action="append", metavar=metavar, help=text)
