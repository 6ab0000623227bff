"""A stand-in for GitHub's API. It sends a subset of each object's fields; `make openapi` checks those.

Limits and errors that GitHub's OpenAPI description omits (lengths, permissions, locks) are from its docs and
from users' reports.
"""

import io
import itertools
import re
import time
import zipfile
from dataclasses import dataclass, field
from urllib.parse import urlencode

from gate.simulator.agent import error, timestamp
from gate.simulator.server import Reply

REPOSITORY, REPOSITORY_ID = "acme/shop", 41
HEAD, MERGE, OLDER = "a1" * 20, "b2" * 20, "c3" * 20
BOT = "github-actions[bot]"
_REPO = "/repos/{owner}/{repo}"
ROUTES = {
    ("GET", "/user"): ("user", None),
    ("GET", _REPO + "/issues/{issue_number}/comments"): ("list_comments", "pull-requests: read"),
    ("POST", _REPO + "/issues/{issue_number}/comments"): ("create_comment", "pull-requests: write"),
    ("PATCH", _REPO + "/issues/comments/{comment_id}"): ("edit_comment", "pull-requests: write"),
    ("GET", _REPO + "/pulls"): ("list_pulls", "pull-requests: read"),
    ("GET", _REPO + "/pulls/{pull_number}"): ("get_pull", "pull-requests: read"),
    ("GET", _REPO + "/commits/{commit_sha}/pulls"): ("pulls_of_commit", "pull-requests: read"),
    ("POST", _REPO + "/statuses/{sha}"): ("create_status", "statuses: write"),
    ("GET", _REPO + "/actions/artifacts"): ("list_artifacts", "actions: read"),
    ("GET", _REPO + "/actions/artifacts/{artifact_id}/{archive_format}"): ("download", "actions: read"),
    ("GET", _REPO + "/actions/runs/{run_id}"): ("get_run", "actions: read"),
}


def pull(number=7, sha=HEAD, state="open", base="main", label="acme:feature"):
    return {"number": number, "state": state, "head": {"sha": sha, "label": label}, "base": {"ref": base}}


@dataclass
class GitHub:
    token: str = "ghs_12345_eyJhbGciOiJFUzI1NiJ9.c3RhbmQtaW4tdG9rZW4.Zm9yLXRlc3Rz"
    login: str = BOT
    prefix: str = ""
    """`/api/v3` for Enterprise Server."""
    denied: set = field(default_factory=set)
    locked: bool = False
    graphql: bool = True
    pulls: list = field(default_factory=lambda: [pull()])
    comments: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)
    blob_url: str = ""
    url: str = ""
    exchanges: list = field(default_factory=list)
    _ids: itertools.count = field(default_factory=lambda: itertools.count(1000))

    def __call__(self, request):
        if request.headers.get("Authorization") not in (f"token {self.token}", f"Bearer {self.token}"):
            return error(401, "Bad credentials")
        if request.path == ("/api/graphql" if self.prefix else "/graphql") and self.graphql:
            return Reply(200, {"data": {"viewer": {"login": self.login}}})
        for (method, template), (name, permission) in ROUTES.items():
            pattern = template.replace("{owner}/{repo}", REPOSITORY)
            match = re.fullmatch(self.prefix + re.sub(r"\{\w+}", r"(\\w+)", pattern), request.path)
            if match and method == request.method:
                if permission in self.denied:
                    return error(403, "Resource not accessible by integration")
                reply = getattr(self, name)(request, *match.groups())
                self.exchanges.append((template, request, reply))
                return reply
        return error(404, "Not Found")

    def blobs(self, request):
        """The storage host that a download is redirected to."""
        if "Authorization" in request.headers:
            return error(400, "The token was sent to the storage host")
        return Reply(200, chunks=[self._artifact(request.path[1:])["content"]])

    def add_comment(self, body, login=BOT, number=7):
        comment = {"id": next(self._ids), "body": body, "login": login, "number": number, "at": time.time()}
        self.comments.append(comment)
        return comment

    def upload(self, name, content, *, branch="main", event="push", fork=False, zipped=True, expired=False):
        if zipped:
            with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("history.json", content)
            content = buffer.getvalue()
        run = {
            "id": next(self._ids),
            "repository_id": REPOSITORY_ID,
            "head_repository_id": REPOSITORY_ID + fork,
            "head_branch": branch,
            "head_sha": OLDER,
        }
        listed = {"id": next(self._ids), "name": name, "expired": expired, "workflow_run": run}
        self.artifacts.append({"listed": listed, "event": event, "content": content})

    def user(self, request):
        if self.login.endswith("[bot]"):
            return error(403, "Resource not accessible by integration")
        return Reply(200, {"login": self.login})

    def list_comments(self, request, number):
        listed = [self._comment(each) for each in self.comments if each["number"] == int(number)]
        return self._page(request, [each for each in listed if each["updated_at"] >= request.query.get("since", "")])

    def create_comment(self, request, number):
        return self._refuse(request) or Reply(
            201, self._comment(self.add_comment(request.json["body"], self.login, int(number)))
        )

    def edit_comment(self, request, comment_id):
        comment = next((each for each in self.comments if each["id"] == int(comment_id)), None)
        if refusal := self._refuse(request) if comment else error(404, "Not Found"):
            return refusal
        # A token with write access may edit anyone's comment.
        comment.update(body=request.json["body"], at=time.time())
        return Reply(200, self._comment(comment))

    def list_pulls(self, request):
        wanted = (request.query.get("state", "open"), request.query.get("head"))
        return self._page(request, [each for each in self.pulls if (each["state"], each["head"]["label"]) == wanted])

    def get_pull(self, request, number):
        found = [each for each in self.pulls if each["number"] == int(number)]
        return Reply(200, found[0]) if found else error(404, "Not Found")

    def pulls_of_commit(self, request, sha):
        return self._page(request, self.pulls)

    def create_status(self, request, sha):
        description = request.json.get("description", "")
        if len(description) > 140 or any(character > "\uffff" for character in description):
            return error(422, "Validation Failed")
        self.statuses.append({"sha": sha, **request.json})
        return Reply(201, {"id": next(self._ids), **request.json})

    def list_artifacts(self, request):
        named = [each["listed"] for each in self.artifacts if each["listed"]["name"] == request.query.get("name")]
        reply = self._page(request, named)
        reply.data = {"total_count": len(named), "artifacts": reply.data}
        return reply

    def download(self, request, artifact_id, archive_format):
        if self._artifact(artifact_id)["listed"]["expired"]:
            return error(410, "Artifact has expired")
        return Reply(302, headers={"Location": f"{self.blob_url}/{artifact_id}"}, chunks=[])

    def get_run(self, request, run_id):
        artifact = next(each for each in self.artifacts if each["listed"]["workflow_run"]["id"] == int(run_id))
        return Reply(200, {"id": int(run_id), "event": artifact["event"]})

    def _artifact(self, artifact_id):
        return next(each for each in self.artifacts if each["listed"]["id"] == int(artifact_id))

    def _refuse(self, request):
        if self.locked:
            return error(403, "Unable to create comment because issue is locked.")
        if len(request.json["body"].encode()) > 65_535:
            return error(422, "Body is too long (maximum is 65536 characters)")
        return None

    def _comment(self, comment):
        return {
            "id": comment["id"],
            "url": f"{self.url}{self.prefix}/repos/{REPOSITORY}/issues/comments/{comment['id']}",
            "body": comment["body"],
            "user": comment["login"] and {"login": comment["login"]},
            "updated_at": timestamp(comment["at"]).replace("+00:00", "Z"),
        }

    def _page(self, request, items):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode({**request.query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return Reply(200, items[(page - 1) * size : page * size], headers)
