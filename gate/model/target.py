"""All that a platform's adapter needs to reach one suite."""

from dataclasses import dataclass, field

from gate.model.options import Options
from gate.model.revision import Revision


@dataclass(frozen=True)
class Target:
    agent_id: str = ""
    run_id: str | None = None
    options: Options = field(default_factory=Options)
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    revision: Revision = field(default_factory=Revision)
    """What this commit asks to have tested."""
