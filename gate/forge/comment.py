"""The sticky pull request comment."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from github import GithubException, UnknownObjectException
from github.IssueComment import IssueComment

from gate.forge.client import Client, attempt
from gate.forge.errors import is_rate_limit

_PERMISSION = "pull-requests: write"
_ONE_SECOND = timedelta(seconds=1)
_MARKER = re.compile(r"<!-- agent-eval-gate name=(\w+) subject=(\w*) commit=(\w*) run=([0-9]{1,20}) -->")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class _Ours:
    comment: IssueComment
    subject: str
    commit: str
    run_id: int


class StickyComment:
    """One comment for each name. Legs of one workflow run that share a name but test other things get their own."""

    def __init__(self, client: Client, pull: int, name: str, subject: str) -> None:
        self._client, self._event, self._pull = client, client.event, pull
        self._issue = client.repo.get_issue(pull)
        self._name, self._subject = _digest(name), subject and _digest(subject)
        self._ours: dict[int, _Ours] = {}
        self._seen_until: datetime | None = None
        self._head: str | None = None

    def survey(self) -> None:
        """The slow look-ups, made while the platform works."""

        def look() -> None:
            self._refresh()
            for ours in self._ours.values():
                self._superseded(ours)

        attempt(look, _PERMISSION)

    def write(self, body: str, *, create: bool) -> None:
        event = self._event
        marker = f"name={self._name} subject={self._subject} commit={event.sha or ''} run={event.run_id}"
        # Each try lists again, so a POST that failed after it was stored is found and not repeated.
        attempt(lambda: self._write(f"<!-- agent-eval-gate {marker} -->\n{body}", create), _PERMISSION)

    def _write(self, text: str, create: bool) -> None:
        self._refresh()
        found = False
        for ours in self._choose():
            try:
                if not self._superseded(ours):
                    ours.comment.edit(text)
                found = True
            except UnknownObjectException:
                del self._ours[ours.comment.id]
        if create and not found:
            self._issue.create_comment(text)

    def _choose(self) -> list[_Ours]:
        ours = list(self._ours.values())
        same = [each for each in ours if each.subject == self._subject]
        earlier = [each for each in ours if each.run_id != self._event.run_id or not each.subject]
        # With wrong settings the subject is unknown, and any of this name's comments may be the stale one.
        return same or (earlier[:1] if self._subject else earlier or ours[:1])

    def _refresh(self) -> None:
        since = self._seen_until
        comments = list(self._issue.get_comments(since - _ONE_SECOND) if since else self._issue.get_comments())
        for comment in comments:
            marker = _MARKER.match(comment.body or "")
            if marker and marker[1] == self._name and comment.user and comment.user.login == self._login:
                known = self._ours.get(comment.id)
                if not known or known.commit != marker[3]:
                    self._head = None
                self._ours[comment.id] = _Ours(comment, marker[2], marker[3], int(marker[4]))
        self._seen_until = max((comment.updated_at for comment in comments), default=since)

    def _superseded(self, ours: _Ours) -> bool:
        """Whether the comment is about a newer commit than this run is."""
        event = self._event
        if ours.commit == event.sha or event.name == "merge_group":
            return False
        if self._head is None:
            try:
                self._head = self._client.repo.get_pull(self._pull).head.sha
            except GithubException:
                return ours.run_id > event.run_id
        return self._head != event.sha and (ours.commit == self._head or ours.run_id > event.run_id)

    @cached_property
    def _login(self) -> str:
        # GraphQL answers for every kind of token; GET /user only for a user's.
        github = self._client.github
        for ask in (
            lambda: github.requester.graphql_query("query { viewer { login } }", {})[1]["data"]["viewer"]["login"],
            lambda: github.get_user().login,
        ):
            try:
                return str(ask())
            except GithubException as error:
                if error.status >= 500 or is_rate_limit(error.status, str(error.data)):
                    raise
        return "github-actions[bot]"
