"""What a developer does in a repository on Gitea."""

import base64
import itertools

from tests.real import process

_PAGE_SIZE = 50


class Repository:
    def __init__(self, gitea, owner, record):
        self.gitea = gitea
        self.owner = owner
        self.id = record["id"]
        self.name = record["full_name"]
        self.url = f"{gitea.url}/{self.name}"

    def request(self, method, path, token=None, **options):
        return self.gitea.request(method, f"/repos/{self.name}{path}", token or self.owner.token, **options)

    def call(self, method, path, token=None, **options):
        return process.checked(self.request(method, path, token, **options))

    def head(self, branch="main"):
        """The branch's commit, or None if there is no such branch."""
        response = self.request("GET", f"/branches/{branch}")
        if response.status_code == 404:
            return None
        return process.checked(response)["commit"]["id"]

    def commit(self, branch, files=None, *, rename=None, delete=(), base="main", message="Change files"):
        """Pushes one commit and returns its SHA. A new branch starts from `base`.

        `files` maps paths to text or bytes, and `rename` maps old paths to new ones.
        """
        parent = self.head(branch)
        target = {"branch": branch} if parent else {"branch": base, "new_branch": branch}
        parent = parent or self.head(base)
        blobs = self._blobs(parent)
        changes = []
        for path, content in (files or {}).items():
            operation = "update" if path in blobs else "create"
            changes.append({"operation": operation, "path": path, "content": _encoded(content), "sha": blobs.get(path)})
        for old, new in (rename or {}).items():
            changes.append({"operation": "rename", "from_path": old, "path": new, "sha": blobs[old]})
        for path in delete:
            changes.append({"operation": "delete", "path": path, "sha": blobs[path]})
        sha = self.call("POST", "/contents", json={**target, "message": message, "files": changes})["commit"]["sha"]
        process.wait_for(lambda: self.has_announced(sha), f"Gitea to announce the push of {sha}")
        return sha

    def open_pull_request(self, branch, base="main", *, fork=None, title="Change the agent"):
        """Returns its number. With `fork`, the branch is the fork's and the fork's owner is the author."""
        author = fork.owner if fork else self.owner
        head = f"{author.name}:{branch}" if fork else branch
        return self.call("POST", "/pulls", author.token, json={"title": title, "head": head, "base": base})["number"]

    def pull_request(self, number):
        return self.call("GET", f"/pulls/{number}")

    def fork(self, user):
        return Repository(self.gitea, user, self.call("POST", "/forks", user.token, json={}))

    def add_collaborator(self, user, permission="write"):
        self.call("PUT", f"/collaborators/{user.name}", json={"permission": permission})

    def protect(self, context, branch="main"):
        """A merge into the branch then needs a green status of that context. Direct pushes stay allowed."""
        rule = {
            "rule_name": branch,
            "enable_push": True,
            "enable_status_check": True,
            "status_check_contexts": [context],
            "block_admin_merge_override": True,
        }
        self.call("POST", "/branch_protections", json=rule)

    def try_merge(self, number):
        """Gitea's settled reply: 200 if it merged, 405 with a `message` if it refused."""

        def settled_reply():
            response = self.request("POST", f"/pulls/{number}/merge", json={"Do": "merge"})
            # This is the answer while Gitea still checks the latest push for conflicts.
            return None if "try again later" in response.text.lower() else response

        return process.wait_for(settled_reply, f"pull request {number} to be checked")

    def comments(self, number):
        """Oldest first. Gitea does not page this list."""
        return self.call("GET", f"/issues/{number}/comments")

    def statuses(self, sha, context=None):
        """Newest first. The state is in `status`, where GitHub has `state`. Gitea adds statuses for its own jobs."""
        found = []
        for page in itertools.count(1):
            batch = self.call("GET", f"/statuses/{sha}", params={"page": page, "limit": _PAGE_SIZE})
            found += [status for status in batch if context in (None, status["context"])]
            if len(batch) < _PAGE_SIZE:
                break
        return sorted(found, key=lambda status: status["id"], reverse=True)

    def has_announced(self, sha):
        """Gitea handles a push later, with the branch as it is by then. A quick second push would change its job."""
        return any(sha in activity["content"] for activity in self.call("GET", "/activities/feeds"))

    def _blobs(self, sha):
        blobs = {}
        for page in itertools.count(1):
            tree = self.call("GET", f"/git/trees/{sha}", params={"recursive": True, "page": page})
            entries = tree["tree"] or []
            blobs |= {entry["path"]: entry["sha"] for entry in entries}
            if not entries or len(blobs) >= tree["total_count"]:
                break
        return blobs


def _encoded(content):
    data = content.encode() if isinstance(content, str) else content
    return base64.b64encode(data).decode()
