"""The settings that give access to a platform or the forge."""

from dataclasses import dataclass
from pathlib import Path

from gate.model import values
from gate.model.setting import BOOLEAN, setting


@dataclass(frozen=True)
class Access:
    """Settings that are never config keys: a file in a PR must not choose where a key is sent."""

    api_key: str | None = setting(
        values.secret, "The platform's key. Unset, it is read from `CHATVIA_API_KEY`, `VAPI_API_KEY` and so on."
    )
    base_url: str | None = setting(
        str,
        "The platform's address. Unset, it is `CHATVIA_BASE_URL` and so on, else the vendor's host. "
        "Chatvia and Mastra have no default.",
    )
    allow_http: bool = setting(values.boolean, "Permit plain HTTP to a host other than loopback.", "false", BOOLEAN)
    github_token: str | None = setting(
        values.secret, "The token for the comment, the status, the history's artifacts and the repository's files."
    )
    config: Path | None = setting(Path, "YAML file with shared settings at the top and a `suites` list.")
