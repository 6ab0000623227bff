"""What the environment says about where the gate runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.forge import event as events
from gate.forge import other_ci
from gate.forge.event import Event
from gate.forge.place import Place
from gate.runtime.network import Network


@dataclass(frozen=True)
class Surroundings:
    event: Event | None
    """None outside Actions."""
    place: Place
    """As far as it is known without asking the forge."""
    private: bool
    """Whether what the gate writes is known to stay out of public view."""
    network: Network
    workspace: Path | None
    output_file: Path | None
    summary_file: Path | None


def read(environ: Mapping[str, str], *, in_actions: bool, has_terminal: bool) -> Surroundings:
    def path(variable: str) -> Path | None:
        return Path(environ[variable]) if in_actions and environ.get(variable) else None

    event = events.read(environ) if in_actions else None
    # Some CI services give their jobs a terminal too.
    attended = has_terminal and not other_ci.in_ci(environ)
    return Surroundings(
        event,
        Place.of(event) if event else other_ci.place(environ, terminal=attended),
        private=event.private if event else attended or other_ci.private(environ),
        network=Network.of(environ),
        workspace=path("GITHUB_WORKSPACE"),
        output_file=path("GITHUB_OUTPUT"),
        summary_file=path("GITHUB_STEP_SUMMARY"),
    )
