"""The routes of the GitHub stand-in by which a commit is made and a branch is moved.

Assumed, from users' reports: the status and the words with which a lost race and a branch rule are refused.
"""

import hashlib
import json
import threading

from gate.simulator.agent import error
from gate.simulator.server import Reply

_GIT = "/repos/{owner}/{repo}/git"
ROUTES = {
    ("GET", _GIT + "/matching-refs/{ref}"): ("matching_refs", "contents: read"),
    ("POST", _GIT + "/blobs"): ("create_blob", "contents: write"),
    ("POST", _GIT + "/trees"): ("create_tree", "contents: write"),
    ("POST", _GIT + "/commits"): ("create_commit", "contents: write"),
    ("POST", _GIT + "/refs"): ("create_ref", "contents: write"),
    ("PATCH", _GIT + "/refs/{ref}"): ("update_ref", "contents: write"),
}
_MOVING_A_BRANCH = threading.Lock()


def _id_of(content):
    return hashlib.sha1(json.dumps(content).encode()).hexdigest()


def _ref(branch, sha):
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": sha}}


class BranchWrites:
    """A part of `GitHub`, whose commits, files and branches it uses."""

    protected = frozenset()
    """The branches that a rule forbids to create or to move."""

    def matching_refs(self, request, prefix):
        found = [_ref(name, sha) for name, sha in self.branches.items() if f"heads/{name}".startswith(prefix)]
        return Reply(200, found)

    def create_blob(self, request):
        return Reply(201, {"sha": _id_of(request.json)})

    def create_tree(self, request):
        files = {entry["path"]: entry["content"] for entry in request.json["tree"]}
        tree = _id_of(files)
        self.files[tree] = files
        return Reply(201, {"sha": tree})

    def create_commit(self, request):
        sha = self.commit(parents=request.json["parents"])
        self.files[sha] = self.files[request.json["tree"]]
        return Reply(201, {"sha": sha})

    def create_ref(self, request):
        branch = request.json["ref"].removeprefix("refs/heads/")
        with _MOVING_A_BRANCH:
            if branch in self.branches:
                return error(422, "Reference already exists")
            return self._move(branch, request.json["sha"], 201)

    def update_ref(self, request, ref):
        branch, sha = ref.removeprefix("heads/"), request.json["sha"]
        with _MOVING_A_BRANCH:
            if branch not in self.branches:
                return error(422, "Reference does not exist")
            if self.branches[branch] not in self._ancestry(sha) and not request.json.get("force"):
                return error(422, "Update is not a fast forward")
            return self._move(branch, sha, 200)

    def _move(self, branch, sha, status):
        if branch in self.protected:
            return error(422, "Repository rule violations found")
        self.branches[branch] = sha
        return Reply(status, _ref(branch, sha))
