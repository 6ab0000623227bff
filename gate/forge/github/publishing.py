"""What the gate writes: the sticky comment, the commit status, the step's outputs and the job summary."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from gate.forge.github.client import Client, HttpError, attempt, is_forbidden
from gate.model.text import one_line

_PERMISSION = "pull-requests: write"
_ONE_SECOND = timedelta(seconds=1)
_MARKER = re.compile(r"<!-- agent-eval-gate name=(\w+) subject=(\w*) commit=(\w*) run=([0-9]{1,20}) -->")
_REPLACES = "\n\n_This is the current result. The one above, from another account, is out of date._"
_GITEA_ACTIONS_ID = -2


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class _Comment:
    """A comment that starts with our marker. Anyone can write one."""

    id: int
    subject: str
    commit: str
    run_id: int
    editable: bool


class StickyComment:
    """One comment for each name and subject. A subject that is new takes over a comment about an earlier commit,
    since a step may test a new agent or version on each push.

    The token's owner can change. A bot's comment is then taken over. Another user's may be a person's own words,
    so it is never edited, and ours goes below it.
    """

    def __init__(self, client: Client, pull: int, name: str, subject: str) -> None:
        self._client, self._event, self._pull = client, client.event, pull
        self._path = f"/issues/{pull}/comments"
        self._name, self._subject = _digest(name), subject and _digest(subject)
        self._comments: dict[int, _Comment] = {}
        """In the order of the conversation."""
        self._seen_until: datetime | None = None
        self._head: str | None = None

    def prefetch(self) -> None:
        """The slow look-ups, made while the platform works."""

        def look() -> None:
            self._refresh()
            for comment in self._comments.values():
                self._superseded(comment)

        attempt(look, _PERMISSION)

    def write(self, body: str, *, create: bool) -> None:
        event = self._event
        marker = f"name={self._name} subject={self._subject} commit={event.sha or ''} run={event.run_id}"
        # Each try lists again, so a POST that failed after it was stored is found and not repeated.
        attempt(lambda: self._write(f"<!-- agent-eval-gate {marker} -->\n{body}", create), _PERMISSION)

    def _write(self, text: str, create: bool) -> None:
        self._refresh()
        up_to_date, stale_one_remains = False, False
        for comment in self._choose():
            if self._superseded(comment):
                up_to_date = up_to_date or comment.editable
            elif comment.editable and self._edit(comment, text + _REPLACES if stale_one_remains else text):
                up_to_date, stale_one_remains = True, False
            elif comment.id in self._comments:
                stale_one_remains = True
        if stale_one_remains:
            self._client.send("POST", self._path, {"body": text + _REPLACES})
        elif create and not up_to_date:
            self._client.send("POST", self._path, {"body": text})

    def _edit(self, comment: _Comment, text: str) -> bool:
        """False if the comment was deleted meanwhile, or if this token may not edit it."""
        try:
            self._client.send("PATCH", f"/issues/comments/{comment.id}", {"body": text})
        except HttpError as error:
            if error.status == 404:
                del self._comments[comment.id]
            elif is_forbidden(error):
                self._comments[comment.id] = replace(comment, editable=False)
            else:
                raise
            return False
        return True

    def _choose(self) -> list[_Comment]:
        comments = list(self._comments.values())
        if same := [each for each in comments if each.subject == self._subject]:
            return same
        earlier = [each for each in comments if each.run_id != self._event.run_id or not each.subject]
        if self._subject:
            # A comment about this very commit is another step's, even if another workflow run wrote it.
            stale = [each for each in earlier if each.commit != self._event.sha or not each.subject]
            return ([each for each in stale if each.editable] or stale)[:1]
        # With wrong settings the subject is unknown, and any of this name's comments may be the stale one.
        return earlier or comments[:1]

    def _refresh(self) -> None:
        since = self._seen_until
        query = {"since": f"{(since - _ONE_SECOND).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"} if since else {}
        listed = self._client.every(self._path, query)
        for comment in listed:
            marker = _MARKER.match(comment.get("body") or "")
            if marker and marker[1] == self._name:
                known = self._comments.get(comment["id"])
                if not known or known.commit != marker[3]:
                    self._head = None
                editable = self._may_edit(comment["user"])
                self._comments[comment["id"]] = _Comment(comment["id"], marker[2], marker[3], int(marker[4]), editable)
        self._seen_until = max((datetime.fromisoformat(each["updated_at"]) for each in listed), default=since)

    def _may_edit(self, author: Any) -> bool:
        if not author:
            return False
        # No user's name can have brackets.
        is_bot = author["login"].endswith("[bot]") or author.get("id") == _GITEA_ACTIONS_ID
        return bool(is_bot or author["login"] == self._login)

    def _superseded(self, comment: _Comment) -> bool:
        """Whether the comment is about a newer commit than this run is."""
        event = self._event
        if comment.commit == event.sha or event.name == "merge_group":
            return False
        if self._head is None:
            try:
                self._head = self._client.get(f"/pulls/{self._pull}")["head"]["sha"]
            except HttpError:
                return comment.run_id > event.run_id
        return self._head != event.sha and (comment.commit == self._head or comment.run_id > event.run_id)

    @cached_property
    def _login(self) -> str | None:
        """None for the token of a workflow or an app, which GitHub does not tell who it is."""
        try:
            return str(self._client.user()["login"])
        except HttpError as error:
            if is_forbidden(error):
                return None
            raise


def set_status(client: Client, sha: str, context: str, state: str, description: str) -> None:
    """Only the final state is set, so that a killed step cannot leave it pending."""
    # GitHub refuses descriptions of over 140 characters, and any character of four bytes.
    text = one_line("".join(character for character in description if character <= "\uffff"), 140)
    status = {"state": state, "description": text, "context": context}
    if client.event.job_url:
        status["target_url"] = client.event.job_url
    attempt(lambda: client.send("POST", f"/statuses/{sha}", status), "statuses: write")


SUMMARY_BYTES = 2**20


def output_lines(outputs: Mapping[str, str]) -> str:
    delimiter = secrets.token_hex(16)
    return "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in outputs.items())


def room_in_summary(path: Path) -> int:
    """GitHub drops a whole summary that is too large. The margin is for the runner's masking, which can add bytes."""
    return SUMMARY_BYTES - 16_384 - (path.stat().st_size if path.exists() else 0)


def append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)
