"""Where the gate runs: GitHub or Gitea Actions, another CI, or a terminal."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gate.forge.github import GitHub
from gate.forge.interface import Forge
from gate.forge.other_ci import OtherCi, read_context
from gate.runtime.network import Network


def connect(
    environ: Mapping[str, str],
    token: str | None,
    network: Network,
    *,
    in_actions: bool,
    has_terminal: bool,
    base_ref: str | None = None,
    written: Iterable[Path] = (),
) -> Forge:
    if in_actions:
        return GitHub(environ, token, network)
    return OtherCi(read_context(environ, has_terminal=has_terminal), environ, base_ref, written)
