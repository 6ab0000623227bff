"""How a setting is declared: as a field of a dataclass, with its reader, help and default."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from gate.model import values


@dataclass(frozen=True)
class Setting:
    name: str
    read: Callable[[str], Any]
    help: str
    default: str
    """As the docs show it. Empty for none."""
    schema: dict[str, Any]
    group: type

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def is_list(self) -> bool:
        return self.schema is LIST

    @property
    def is_secret(self) -> bool:
        return self.read is values.secret


TEXT: dict[str, Any] = {"type": ["string", "number"]}
LIST: dict[str, Any] = {"type": ["array", "string"], "items": TEXT}
BOOLEAN: dict[str, Any] = {"type": "boolean"}


def setting(read: Callable[[str], Any], help: str, default: str = "", schema: dict[str, Any] = TEXT) -> Any:
    value = read(default) if default or schema is LIST else None
    return field(default=value, repr=read is not values.secret, metadata={"setting": (read, help, default, schema)})


def choice(words: tuple[str, ...], help: str, default: str = "") -> Any:
    return setting(values.word(*words), help, default, {"enum": list(words)})


def whole(lowest: int, highest: int, help: str, default: str = "") -> Any:
    schema = {"type": "integer", "minimum": lowest, "maximum": highest}
    return setting(values.whole_number(lowest, highest), help, default, schema)


def declared(*groups: type) -> dict[str, Setting]:
    found = {}
    for group in groups:
        for item in fields(group):
            if "setting" in item.metadata:
                read, help, default, schema = item.metadata["setting"]
                name = item.name.replace("_", "-")
                found[name] = Setting(name, read, help, default, schema, group)
    return found
