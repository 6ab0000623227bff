"""What a step wants from the forge."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wishes:
    token: str | None = field(repr=False)
    identity: str
    """Names the comment."""
    subject: str
    """Tells apart the legs of a matrix that share an identity. Empty if the settings are wrong."""
    comment_mode: str
    may_create_comment: bool
    status_context: str | None
