"""A repository whose workflow runs the gate and uploads its history, as the examples do."""

import hashlib
import shutil
import subprocess
import zlib
from dataclasses import dataclass

from gate.history.format import parse_history
from tests.support.github import REPOSITORY, Submodule, Symlink, pull
from tests.support.world import Ran, pull_request

HISTORY, HISTORY_BRANCH = "eval-history.json", "evals"


@dataclass
class Job:
    number: int
    event: str
    payload: dict
    ref: str
    sha: str
    branch: str
    """Where the workflow ran from."""
    ran: Ran = None
    history: str = None
    runs: list = None
    """The platform's runs that it paid for."""
    artifact: dict = None

    @property
    def reason(self):
        return self.ran.outputs["reason"]

    @property
    def pasts(self):
        return {past.name: past for past in parse_history(self.history.encode())[0]}

    @property
    def past(self):
        [past] = self.pasts.values()
        return past


class Repository:
    private = True

    def __init__(self, world, **inputs):
        self.world, self.github = world, world.github
        self.inputs = {"history_file": HISTORY, "max_regressions": 0, "min_pass_rate": 0, **inputs}
        self.github.pulls = []
        self._numbers = iter(range(600, 10**6))
        self._checked_out = set()
        world.store_artifacts()

    def push(self, files=(), *, branch="main", upload=True, **inputs):
        before = self.github.branches.get(branch, "0" * 40)
        sha = self.github.commit(files, branch=branch)
        return self.start("push", {"before": before}, f"refs/heads/{branch}", sha, branch, upload=upload, **inputs)

    def pull_request(self, files=(), *, base="main", event="pull_request", merged_with=None, pushed_since=(), **inputs):
        """Either side may move on after the test merge: the base from `merged_with`, the head by `pushed_since`."""
        github = self.github
        tip = merged_with or github.branches[base]
        head = github.branches["feature"] = github.commit(files, parents=[tip])
        merge = github.commit(files, parents=[tip, head])
        if pushed_since:
            head = github.branches["feature"] = github.commit(pushed_since, parents=[head])
        github.pulls = [pull(sha=head, base=base)]
        payload = pull_request(sha=head)
        payload["pull_request"]["base"] = {"ref": base, "sha": tip, "repo": {"full_name": REPOSITORY}}
        checked_out = merge if event == "pull_request" else tip
        return self.start(event, payload, "refs/pull/7/merge", checked_out, "feature", **inputs)

    @property
    def history_branch(self):
        """Its files."""
        return self.github.files.get(self.github.branches.get(HISTORY_BRANCH), {})

    def merge_queue(self, *entries):
        """The job of the last entry. Each entry is the files that it changes."""
        commits = [self.github.branches["main"]]
        for files in entries:
            commits.append(self.github.commit(files, parents=commits[-1:]))
        branch = f"gh-readonly-queue/main/pr-7-{commits[-2]}"
        group = {"base_sha": commits[-2], "head_sha": commits[-1], "base_ref": "refs/heads/main"}
        return self.start("merge_group", {"merge_group": group}, f"refs/heads/{branch}", commits[-1], branch)

    def start(self, event, payload=(), ref="refs/heads/main", sha=None, branch="main", *, upload=True, **inputs):
        job = Job(next(self._numbers), event, dict(payload), ref, sha or self.github.branches["main"], branch)
        return self.run(job, upload=upload, **inputs)

    def run(self, job, *, upload=True, **inputs):
        """Also runs a job again. The workspace holds its commit's files, and no history is left in it."""
        world, paid = self.world, len(self.world.simulator.runs)
        self.check_out(job.sha)
        world.on(job.event, job.payload, ref=job.ref, sha=job.sha, private=self.private)
        world.env["GITHUB_RUN_ID"] = str(job.number)
        job.ran = world.action(**self.inputs | inputs)
        job.runs = world.simulator.runs[paid:]
        written = world.workspace / HISTORY
        job.history = world.read(HISTORY) if written.exists() else None
        written.unlink(missing_ok=True)
        if upload:
            self.upload(job)
        return job

    def check_out(self, sha):
        for path in self._checked_out:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        files = self.github.files.get(sha, {})
        self._checked_out = {self.world.workspace / name.partition("/")[0] for name in files}
        self._write(files)

    def _write(self, files, folder=""):
        for name, content in files.items():
            path = self.world.workspace / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Symlink):
                path.symlink_to(content.target)
            elif isinstance(content, Submodule):
                self._write(self.github.files[content.commit], path)
            else:
                self.world.write(path, content)

    def upload(self, job):
        """With `overwrite: true`."""
        if job.history:
            self.github.artifacts = [each for each in self.github.artifacts if each is not job.artifact]
            name = job.ran.outputs["history-artifact"]
            where = {"branch": job.branch, "event": job.event, "sha": job.sha}
            job.artifact = self.github.upload(name, job.history, job=job.number, **where)


class GitRepository(Repository):
    """Each commit of the GitHub stand-in is also a real one, in the workspace's repository."""

    def __init__(self, world, **inputs):
        super().__init__(world, **inputs)
        self._folder = world.folder / "git"
        self._git("init", "--quiet", "--template=", "--initial-branch=main", f"--separate-git-dir={self._folder}")
        self._stand_in_commit, self.github.commit = self.github.commit, self._commit
        self._commit(branch="main", parents=[])

    def check_out(self, sha):
        self._git("checkout", "--quiet", "--force", "--detach", sha)

    def _commit(self, files=(), *, branch=None, parents=None):
        github = self.github
        if parents is None:
            parents = [github.branches.get(branch, github.branches["main"])]
        tree = (github.files[parents[0]] if parents else {}) | dict(files)
        lines = [
            f"tree {self._store_tree({path: content for path, content in tree.items() if content is not None})}",
            *(f"parent {parent}" for parent in parents),
            *(f"{role} Dev <dev@example.com> {len(github.files)} +0000" for role in ("author", "committer")),
        ]
        sha = self._store("commit", "\n".join([*lines, "", "Edit the shop", ""]).encode())
        if branch:
            (self._folder / "refs/heads" / branch).write_text(f"{sha}\n")
        return self._stand_in_commit(files, branch=branch, parents=parents, sha=sha)

    def _store_tree(self, files):
        """Objects are written directly, since a process for each would take most of a test's time."""
        entries, folders = {}, {}
        for path, content in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = content
            elif isinstance(content, Symlink):
                entries[name] = f"120000 {name}", self._store("blob", content.target.encode())
            else:
                entries[name] = f"100644 {name}", self._store("blob", content.encode())
        for name, inside in folders.items():
            entries[f"{name}/"] = f"40000 {name}", self._store_tree(inside)
        listed = (f"{label}\0".encode() + bytes.fromhex(sha) for _, (label, sha) in sorted(entries.items()))
        return self._store("tree", b"".join(listed))

    def _store(self, kind, content):
        stored = f"{kind} {len(content)}\0".encode() + content
        sha = hashlib.sha1(stored).hexdigest()
        path = self._folder / "objects" / sha[:2] / sha[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(stored))
        return sha

    def _git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.world.workspace, check=True)
