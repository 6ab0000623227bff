"""A stand-in for GitHub's API. It sends a subset of each object's fields; `make openapi` checks those.

Limits and errors that GitHub's OpenAPI description omits (lengths, permissions, locks) are from its docs and
from users' reports.
"""

import base64
import hashlib
import io
import itertools
import re
import time
import zipfile
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from gate.simulator.agent import error, timestamp
from gate.simulator.server import Reply
from tests.support import github_branch

REPOSITORY, REPOSITORY_ID = "acme/shop", 41
HEAD, MERGE, OLDER = "a1" * 20, "b2" * 20, "c3" * 20
BOT = "github-actions[bot]"
_REPO = "/repos/{owner}/{repo}"
ROUTES = {
    **github_branch.ROUTES,
    ("GET", "/user"): ("user", None),
    ("GET", _REPO + "/issues/{issue_number}/comments"): ("list_comments", "pull-requests: read"),
    ("POST", _REPO + "/issues/{issue_number}/comments"): ("create_comment", "pull-requests: write"),
    ("PATCH", _REPO + "/issues/comments/{comment_id}"): ("edit_comment", "pull-requests: write"),
    ("GET", _REPO + "/pulls"): ("list_pulls", "pull-requests: read"),
    ("GET", _REPO + "/pulls/{pull_number}"): ("get_pull", "pull-requests: read"),
    ("GET", _REPO + "/commits/{commit_sha}/pulls"): ("pulls_of_commit", "pull-requests: read"),
    ("GET", _REPO + "/pulls/{pull_number}/files"): ("list_files", "pull-requests: read"),
    ("GET", _REPO + "/compare/{basehead}"): ("compare", "contents: read"),
    ("GET", _REPO + "/git/commits/{commit_sha}"): ("get_commit", "contents: read"),
    ("GET", _REPO + "/git/trees/{tree_sha}"): ("get_tree", "contents: read"),
    ("GET", _REPO + "/git/blobs/{file_sha}"): ("get_blob", "contents: read"),
    ("GET", _REPO + "/contents/{path}"): ("get_content", "contents: read"),
    ("POST", _REPO + "/statuses/{sha}"): ("create_status", "statuses: write"),
    ("GET", _REPO + "/actions/artifacts"): ("list_artifacts", "actions: read"),
    ("GET", _REPO + "/actions/artifacts/{artifact_id}/{archive_format}"): ("download", "actions: read"),
    ("GET", _REPO + "/actions/runs/{run_id}"): ("get_run", "actions: read"),
}


@dataclass(frozen=True)
class Symlink:
    """In place of a file's content."""

    target: str


@dataclass(frozen=True)
class Submodule:
    """In place of a file's content. The stand-in serves one repository, so only `../shop.git` can be read."""

    commit: str
    url: str = "../shop.git"


def pull(number=7, sha=HEAD, state="open", base="main", label="acme:feature"):
    owner, _, branch = label.partition(":")
    head = {"sha": sha, "label": label, "ref": branch, "repo": {"full_name": f"{owner}/shop"}}
    return {"number": number, "state": state, "head": head, "base": {"ref": base}}


def _pattern(template):
    pattern = template.replace("{owner}/{repo}", REPOSITORY).replace("/{path}", "/?(.*)")
    pattern = pattern.replace("{basehead}", "(.+)").replace("{ref}", "(.+)")
    return re.sub(r"\{\w+}", r"(\\w+)", pattern)


def _time(seconds):
    return timestamp(int(seconds)).replace("+00:00", "Z")


def _blob_id(link):
    return hashlib.sha1(repr(link).encode()).hexdigest()


def _changed_file(file):
    if isinstance(file, str):
        return {"filename": file, "status": "modified"}
    return {"previous_filename": file[0], "filename": file[1], "status": "renamed"}


@dataclass
class GitHub(github_branch.BranchWrites):
    token: str = "ghs_12345_eyJhbGciOiJFUzI1NiJ9.c3RhbmQtaW4tdG9rZW4.Zm9yLXRlc3Rz"
    login: str = BOT
    prefix: str = ""
    """`/api/v3` for Enterprise Server."""
    denied: set = field(default_factory=set)
    locked: bool = False
    own_comments_only: bool = False
    """Assumed: whether some token that may comment may not edit another account's comment is not documented."""
    public_url: str = ""
    """What the server calls itself in its replies, if that is not `url`."""
    pulls: list = field(default_factory=lambda: [pull()])
    comments: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)
    runs: dict = field(default_factory=dict)
    parents: dict = field(default_factory=lambda: {OLDER: [], HEAD: [OLDER], MERGE: [OLDER, HEAD]})
    """At first main is at OLDER, pull request 7 at HEAD, and MERGE is their test merge. `commit` adds to this."""
    branches: dict = field(default_factory=lambda: {"main": OLDER, "feature": HEAD})
    files: dict = field(default_factory=dict)
    """For each commit, the content of each path."""
    changed: dict = field(default_factory=dict)
    """For a pull request's number or a merge group's head: paths, and (old, new) for a rename.

    Without an entry, they are worked out from `files`.
    """
    renames: dict = field(default_factory=dict)
    """The old path of each new one, for changes that are worked out from `files`."""
    blob_url: str = ""
    url: str = ""
    exchanges: list = field(default_factory=list)
    _ids: itertools.count = field(default_factory=lambda: itertools.count(1000))

    def __call__(self, request):
        if request.headers.get("Authorization") not in (f"token {self.token}", f"Bearer {self.token}"):
            return error(401, "Bad credentials")
        for (method, template), (name, permission) in ROUTES.items():
            match = re.fullmatch(self.prefix + _pattern(template), request.path)
            if match and method == request.method:
                if permission in self.denied:
                    return error(403, "Resource not accessible by integration")
                reply = getattr(self, name)(request, *map(unquote, match.groups()))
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

    def commit(self, files=(), *, branch=None, parents=None, sha=None):
        """A commit on top of `branch`, which moves to it, or of `parents`. A content of None deletes the file."""
        sha = sha or f"{next(self._ids):040x}"[::-1]
        if parents is None:
            parents = [self.branches.get(branch, self.branches["main"])]
        self.parents[sha] = list(parents)
        tree = self.files.get(parents[0], {}) if parents else {}
        self.files[sha] = {path: content for path, content in (tree | dict(files)).items() if content is not None}
        if branch:
            self.branches[branch] = sha
        return sha

    def upload(
        self,
        name,
        content,
        *,
        branch="main",
        event="push",
        fork=False,
        zipped=True,
        expired=False,
        gone=False,
        job=None,
        at=None,
        sha=OLDER,
        artifact_id=None,
    ):
        """`branch` and `sha` are where the workflow ran from. One that is `gone` is listed, but answers 404.

        Without `at`, it is a second newer than the newest. Ids are not in upload order, as on GitHub.
        """
        if zipped:
            with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("history.json", content)
            content = buffer.getvalue()
        job = int(job or next(self._ids))
        if at is None:
            at = max((each["at"] for each in self.artifacts), default=time.time()) + 1
        run = {"id": job, "head_branch": branch, "head_sha": sha}
        source = REPOSITORY_ID + 1 if fork else REPOSITORY_ID
        self.runs[job] = run | {"event": event, "repository": {"id": REPOSITORY_ID}, "head_repository": {"id": source}}
        listed = {
            "id": artifact_id or next(self._ids) ^ 7,
            "name": name,
            "expired": expired,
            "created_at": _time(at),
            "workflow_run": run | {"repository_id": REPOSITORY_ID, "head_repository_id": source},
        }
        self.artifacts.append({"listed": listed, "content": content, "at": at, "gone": gone})
        return self.artifacts[-1]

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
        if self.own_comments_only and comment["login"] != self.login:
            return error(403, "Resource not accessible by integration")
        # A token with write access may edit anyone's comment.
        comment.update(body=request.json["body"], at=time.time())
        return Reply(200, self._comment(comment))

    def list_pulls(self, request):
        if request.query.get("state") == "all":
            return self._page(request, [each for each in self.pulls if each["base"]["ref"] == request.query["base"]])
        wanted = (request.query.get("state", "open"), request.query.get("head"))
        return self._page(request, [each for each in self.pulls if (each["state"], each["head"]["label"]) == wanted])

    def get_pull(self, request, number):
        found = [each for each in self.pulls if each["number"] == int(number)]
        if not found:
            return error(404, "Not Found")
        return Reply(200, found[0] | {"changed_files": len(self._files_of_pull(found[0]))})

    def list_files(self, request, number):
        [found] = [each for each in self.pulls if each["number"] == int(number)]
        return self._page(request, self._files_of_pull(found)[:3000])

    def compare(self, request, basehead):
        base, head = map(self._resolve, basehead.split("..."))
        if not (common := self._merge_base(base, head)):
            return error(404, "Not Found")
        files = self.changed.get(head, self._difference(common, head))
        ahead = set(self._ancestry(head)) - set(self._ancestry(base))
        commits = [{"sha": each} for each in reversed(self._ancestry(head)) if each in ahead][-250:]
        reply = {"ahead_by": len(ahead), "merge_base_commit": {"sha": common}, "commits": commits}
        return Reply(200, reply | {"files": [_changed_file(file) for file in files[:300]]})

    def get_commit(self, request, sha):
        if sha not in self.parents:
            return error(404, "Not Found")
        return Reply(200, {"sha": sha, "parents": [{"sha": parent} for parent in self.parents[sha]]})

    def get_content(self, request, path):
        if not (sha := self._resolve(request.query.get("ref", "main"))):
            return error(404, "No commit found for the ref")
        tree = self.files.get(sha, {})
        if path not in tree:
            inside = [{"path": each} for each in tree if not path or each.startswith(f"{path}/")]
            return Reply(200, inside) if inside or not path else error(404, "Not Found")
        if isinstance(tree[path], Symlink):
            # GitHub follows a link that leads straight to a file. Gitea never does, which is the harder case.
            return Reply(200, {"type": "symlink", "target": tree[path].target})
        if isinstance(tree[path], Submodule):
            return Reply(200, {"type": "submodule", "sha": tree[path].commit, "submodule_git_url": tree[path].url})
        content = tree[path].encode() if isinstance(tree[path], str) else tree[path]
        if "raw" in request.headers.get("Accept", ""):
            return Reply(200, chunks=[content])
        if len(content) > 2**20:
            return Reply(200, {"type": "file", "encoding": "none", "content": ""})
        return Reply(200, {"type": "file", "encoding": "base64", "content": base64.encodebytes(content).decode()})

    def get_tree(self, request, sha):
        if sha not in self.parents:
            return error(404, "Not Found")
        modes = {Symlink: "120000", Submodule: "160000"}
        entries = [
            {"path": path, "mode": modes.get(type(content), "100644"), "sha": _blob_id(content)}
            for path, content in self.files.get(sha, {}).items()
        ]
        return Reply(200, {"tree": entries, "truncated": False})

    def get_blob(self, request, sha):
        links = (each for tree in self.files.values() for each in tree.values() if isinstance(each, Symlink))
        target = next(link.target for link in links if _blob_id(link) == sha)
        return Reply(200, {"encoding": "base64", "content": base64.encodebytes(target.encode()).decode()})

    def pulls_of_commit(self, request, sha):
        return self._page(request, self.pulls)

    def create_status(self, request, sha):
        description = request.json.get("description", "")
        if len(description) > 140 or any(character > "\uffff" for character in description):
            return error(422, "Validation Failed")
        self.statuses.append({"sha": sha, **request.json})
        return Reply(201, {"id": next(self._ids), **request.json})

    def list_artifacts(self, request):
        listed = sorted((each["listed"] for each in self.artifacts), key=lambda each: each["id"], reverse=True)
        named = [each for each in listed if each["name"] == request.query.get("name", each["name"])]
        reply = self._page(request, named)
        reply.data = {"total_count": len(named), "artifacts": reply.data}
        return reply

    def download(self, request, artifact_id, archive_format):
        artifact = self._artifact(artifact_id)
        if not artifact or artifact["gone"]:
            return error(404, "Not Found")
        if artifact["listed"]["expired"]:
            return error(410, "Artifact has expired")
        return Reply(302, headers={"Location": f"{self.blob_url}/{artifact_id}"}, chunks=[])

    def get_run(self, request, run_id):
        return Reply(200, self.runs[int(run_id)]) if int(run_id) in self.runs else error(404, "Not Found")

    def _artifact(self, artifact_id):
        return next((each for each in self.artifacts if str(each["listed"]["id"]) == artifact_id), None)

    def _resolve(self, ref):
        return ref if ref in self.parents else self.branches.get(ref.removeprefix("refs/heads/"))

    def _ancestry(self, sha):
        """The commit and its ancestors, nearest first."""
        found = [sha] if sha else []
        for each in found:
            found += [parent for parent in self.parents.get(each, ()) if parent not in found]
        return found

    def _merge_base(self, base, head):
        of_base = set(self._ancestry(base))
        return next((each for each in self._ancestry(head) if each in of_base), None)

    def _difference(self, base, head):
        before, after = self.files.get(base, {}), self.files.get(head, {})
        paths = sorted(path for path in before | after if before.get(path) != after.get(path))
        moves = [(old, new) for new, old in self.renames.items() if old in paths and new in paths]
        moved = {path for move in moves for path in move}
        return moves + [path for path in paths if path not in moved]

    def _files_of_pull(self, pull):
        head = pull["head"]["sha"]
        common = self._merge_base(self._resolve(pull["base"]["ref"]), head)
        return [_changed_file(file) for file in self.changed.get(pull["number"], self._difference(common, head))]

    def _refuse(self, request):
        if self.locked:
            return error(403, "Unable to create comment because issue is locked.")
        if len(request.json["body"].encode()) > 65_535:
            return error(422, "Body is too long (maximum is 65536 characters)")
        return None

    def _comment(self, comment):
        return {
            "id": comment["id"],
            "url": f"{self.public_url or self.url}{self.prefix}/repos/{REPOSITORY}/issues/comments/{comment['id']}",
            "body": comment["body"],
            "user": comment["login"] and {"login": comment["login"]},
            "updated_at": _time(comment["at"]),
        }

    def _page(self, request, items):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        following = f"{self.public_url or self.url}{request.path}?{urlencode({**request.query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return Reply(200, items[(page - 1) * size : page * size], headers)
