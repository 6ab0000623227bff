"""What can go wrong with GitHub, in words that name the remedy."""


class ForgeError(Exception):
    """Its text is a cause and a remedy."""


class CorruptArtifact(ForgeError):
    """Asking again would not help, but an older artifact may be whole."""


def is_rate_limit(status: int, message: str) -> bool:
    return status == 429 or "rate limit" in message.lower()


def explain(status: int, message: str, permission: str) -> ForgeError:
    if is_rate_limit(status, message):
        return ForgeError(
            "GitHub's rate limit was reached. Re-run later, or pass a github-token with its own allowance."
        )
    if "locked" in message.lower():
        return ForgeError("The pull request is locked. Unlock it, or set comment-mode: never.")
    if status == 401:
        return ForgeError("GitHub refused the token. Pass a valid github-token.")
    if status in (403, 404):
        return ForgeError(
            f"The token lacks a permission (HTTP {status}). Add `{permission}` to the job's permissions. "
            "On a pull request from a fork the token is always read-only."
        )
    return ForgeError(f"GitHub answered HTTP {status}. Re-run the job once GitHub has recovered.")
