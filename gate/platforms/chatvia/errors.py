"""Chatvia's refusals, in our words."""

from gate.model.reason import GateError, Reason
from gate.platforms.error_reply import ErrorReply


def explain(reply: ErrorReply) -> GateError | None:
    message = reply.message
    errors = reply.body.get("errors") if isinstance(reply.body, dict) else None
    # The quota's text is translated, so only its key can be matched.
    if reply.status == 422 and isinstance(errors, dict) and "run" in errors:
        cause = "The workspace has reached its monthly message limit. No run was started."
        return GateError(Reason.QUOTA, said=message, cause=cause)
    if reply.status in (400, 405, 422):
        remedy = "Check that `base-url` is a Chatvia server whose version has the evals API."
        return GateError(Reason.REQUEST_REFUSED, f"HTTP {reply.status}", said=message, remedy=remedy)
    if reply.status != 403:
        return None
    if "licen" in message.lower():
        return GateError(Reason.LICENSE_MISSING, said=message)
    if "unauthorized" in message.lower():
        return GateError(Reason.AGENT_FORBIDDEN, said=message)
    permission = "Manage evals" if reply.starting else "View evals"
    return GateError(
        Reason.PERMISSION_MISSING,
        said=message,
        cause=f"The key's user lacks the {permission} permission (HTTP 403).",
        remedy="Ask the workspace's owner to grant it. The gate needs both View evals and Manage evals.",
    )
