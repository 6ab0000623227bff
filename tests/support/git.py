"""Real repositories, and the checkout that a job gets of one."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.github import REPOSITORY, Submodule, Symlink, pull
from tests.support.world import pull_request

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    "GIT_ALLOW_PROTOCOL": "file:http",
    **{f"GIT_{role}_NAME": "Dev" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "dev@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class Git:
    def __init__(self, top):
        self.top = Path(top)

    @classmethod
    def create(cls, top):
        Path(top).mkdir(parents=True, exist_ok=True)
        git = cls(top)
        git("init", "--quiet", "--template=", "--initial-branch=main")
        git("config", "uploadpack.allowFilter", "true")
        return git

    def __call__(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.top, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """A content is text, a Symlink, a Submodule, or None to delete the file."""
        for name, content in dict(files).items():
            path = self.top / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Submodule):
                path.mkdir(exist_ok=True)
                self("update-index", "--add", "--cacheinfo", f"160000,{content.commit},{name}")
                for key, value in (("path", name), ("url", content.url)):
                    self("config", "--file=.gitmodules", f"submodule.{name}.{key}", value)
                continue
            path.unlink(missing_ok=True)
            if isinstance(content, Symlink):
                path.symlink_to(content.target)
            elif content is not None:
                path.write_text(content)

    def commit(self, files=(), *, branch=None):
        """A new branch starts from main."""
        if branch:
            exists = self("branch", "--list", branch)
            self("checkout", "--quiet", *([branch] if exists else ["-b", branch, "main"]))
        self.write(files)
        self("add", "--all")
        self("commit", "--quiet", "--allow-empty", "--message=Change files")
        return self("rev-parse", "HEAD")

    def merge(self, base, head):
        """A test merge, as GitHub makes for a pull request."""
        self("checkout", "--quiet", "--detach", base)
        self("merge", "--quiet", "--no-ff", "--message=Merge", head)
        self("update-ref", "refs/pull/7/merge", "HEAD")
        return self("rev-parse", "HEAD")


def check_out(top, url, commit, *fetch_options, login=()):
    """As actions/checkout with `persist-credentials: false`: one commit. `login` is git's options for the fetch."""
    shutil.rmtree(top, ignore_errors=True)
    git = Git.create(top)
    git("remote", "add", "origin", url)
    git(*login, "fetch", "--quiet", "--depth=1", *fetch_options, "origin", commit)
    git(*login, "checkout", "--quiet", "--detach", commit)
    return git


class Origin(Git):
    """The repository of a world's GitHub. The stand-in learns its commits, and git fetches it from a folder."""

    def __init__(self, world):
        self.world, server = world, world.folder / "server"
        super().__init__(Git.create(server / REPOSITORY).top)
        self.url = self.top.as_uri()
        world.env |= ENVIRONMENT | {"GITHUB_SERVER_URL": server.as_uri()}

    def pull_request(self, head, *, event="pull_request", checkout=None, merge=None, folder="", **payload):
        """Makes the world this pull request's job, with the event's usual checkout unless another commit is given."""
        github, tip = self.world.github, self("rev-parse", "main")
        sha = (merge or self.merge(tip, head)) if event == "pull_request" else tip
        self._tell_the_stand_in()
        github.pulls = [pull(sha=head)]
        self.world.on(event, pull_request(head, **payload), ref="refs/pull/7/merge", sha=sha)
        return check_out(self.world.workspace / folder, self.url, checkout or sha)

    def _tell_the_stand_in(self):
        github = self.world.github
        github.branches["main"] = self("rev-parse", "main")
        for line in self("rev-list", "--all", "--parents").splitlines():
            commit, *parents = line.split()
            if commit not in github.parents:
                github.parents[commit], github.files[commit] = parents, dict(self._files(commit))

    def _files(self, commit):
        for line in filter(None, self("ls-tree", "-r", "-z", commit).split("\0")):
            details, name = line.split("\t")
            mode, _, object_id = details.split()
            if mode == "160000":
                yield name, Submodule(object_id)
            else:
                text = self("cat-file", "blob", object_id)
                yield name, Symlink(text) if mode == "120000" else text
