"""What a Chatvia agent is told, and the server's rules for that text."""

import unicodedata
from dataclasses import dataclass, field

from gate.platforms.instructions import first_difference

MAX_CHARACTERS = 10_000
# Blank to the eye and trimmed by the server, though Unicode calls them neither spaces nor format characters.
_FILLERS = "\0\u034f\u115f\u1160\u17b4\u17b5\u2065\u2800\u3164\uffa0\U0001d159"


@dataclass(frozen=True)
class Prompt:
    """An agent's own text, or a prompt from the library. With neither, it is the server's default."""

    text: str | None = field(default=None, repr=False)
    library_id: str | None = None

    def same_as(self, other: "Prompt") -> bool:
        if self.text is None or other.text is None:
            return self == other
        return first_difference(self.text, other.text) is None

    @property
    def patch(self) -> dict[str, str | None]:
        """The server refuses the two fields together, and setting either clears the other."""
        if self.library_id:
            return {"prompt_id": self.library_id}
        return {"system_instructions": self.text}


def trimmed(text: str) -> str:
    """Without the space and the invisible characters at its ends, which the server does not store."""
    return text.strip("".join(filter(_is_blank, set(text))))


def why_unwritable(text: str) -> str | None:
    length = len(trimmed(text))
    if not length:
        return "has no visible text, which Chatvia takes to mean its default prompt"
    if length > MAX_CHARACTERS:
        return f"has {length:,} characters, and Chatvia stores at most {MAX_CHARACTERS:,}"
    return None


def _is_blank(character: str) -> bool:
    return character.isspace() or character in _FILLERS or unicodedata.category(character) == "Cf"
