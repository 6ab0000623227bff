"""Reads the refusals whose status alone would mislead."""

from typing import Any

from gate.model.reason import GateError, Reason
from gate.platforms.configuration import field_name, refused_fields
from gate.platforms.error_reply import ErrorReply


def explain(reply: ErrorReply) -> GateError | None:
    detail = reply.body.get("detail") if isinstance(reply.body, dict) else None
    status = detail.get("status") if isinstance(detail, dict) else None
    what = f"HTTP {reply.status}"
    # Both come as a 401, like a bad key.
    if status == "quota_exceeded":
        cause = "The key is valid, but the account or the key has used up its credits."
        return GateError(Reason.QUOTA, what, cause=cause, said=reply.message)
    if status == "missing_permissions":
        cause = "The key is valid, but lacks a permission that this call needs."
        return GateError(Reason.PERMISSION_MISSING, what, cause=cause, said=reply.message)
    if isinstance(detail, list) and (fields := _override_fields(detail)):
        return refused_fields(fields)
    return None


def _override_fields(mistakes: list[Any]) -> list[str]:
    places = [mistake.get("loc") for mistake in mistakes if isinstance(mistake, dict)]
    return [field_name(place[1:]) for place in places if isinstance(place, list) and "agent_config_override" in place]
