"""Points a World at a real Gitea, and gives the GitHub stand-in the same face, so that one test runs on both."""

from tests.real.gitea_runner import Runner
from tests.support import github
from tests.support.world import pull_request


def point_at(world, job):
    """The world's next `action` runs as that Gitea job, with its event and its token."""
    world.env |= job.variables(world.folder / "event.json") | {"INPUT_GITHUB-TOKEN": job.token}


class OnGitea:
    def __init__(self, world, gitea, private=True):
        self.world, self.repository = world, gitea.create_repository(private)
        self.runner = Runner(self.repository)
        self.job = None

    def commit(self, branch, files=None, rename=None):
        return self.repository.commit(branch, files, rename=rename)

    def open_pull(self, branch, base="main"):
        return self.repository.open_pull_request(branch, base)

    def start(self, event, branch):
        """Makes the world the `push` or `pull_request` job of the branch's newest commit."""
        self.job = self.runner.take(event, self.repository.head(branch))
        point_at(self.world, self.job)

    def upload(self, name, content):
        """As the job that was started last."""
        self.job.upload_artifact(name, {"history.json": content})

    def use_a_persons_token(self):
        self.world.env["INPUT_GITHUB-TOKEN"] = self.repository.owner.token

    def comments(self, number):
        return [comment["body"] for comment in self.repository.comments(number)]

    def states(self, sha, context):
        """Oldest first."""
        return [status["status"] for status in reversed(self.repository.statuses(sha, context))]


class OnStandIn:
    """An Enterprise server that calls itself by another name than the runner does."""

    def __init__(self, world):
        self.world, self._github = world, world.github
        self._github.prefix, self._github.public_url = "/api/v3", "https://github.example"
        self._github.pulls.clear()
        del self._github.branches["feature"]
        world.store_artifacts()
        self._upload_as = {}

    def commit(self, branch, files=None, rename=None):
        files, rename = dict(files or {}), rename or {}
        tree = self._github.files.get(self._github.branches.get(branch, self._github.branches["main"]), {})
        for old, new in rename.items():
            files |= {old: None, new: tree[old]}
        sha = self._github.commit(files, branch=branch)
        self._github.renames |= {new: old for old, new in rename.items()}
        for pull in self._pulls_of(branch):
            pull["head"]["sha"] = sha
        return sha

    def open_pull(self, branch, base="main"):
        number = len(self._github.pulls) + 1
        self._github.pulls.append(github.pull(number, self._github.branches[branch], base=base, label=f"acme:{branch}"))
        return number

    def start(self, event, branch):
        sha = self._github.branches[branch]
        job = int(self.world.env["GITHUB_RUN_ID"]) + 1
        self.world.env["GITHUB_RUN_ID"], self._github.login = str(job), github.BOT
        self._upload_as = {"branch": branch, "event": event, "job": job, "sha": sha}
        if event == "push":
            self.world.on("push", {"before": self._github.parents[sha][0]}, ref=f"refs/heads/{branch}", sha=sha)
            return
        [pull] = self._pulls_of(branch)
        payload = pull_request(sha)["pull_request"] | {"number": pull["number"]}
        payload["base"] |= pull["base"]
        merge = self._github.commit(parents=[self._github.branches[pull["base"]["ref"]], sha])
        self.world.on(event, {"pull_request": payload}, ref=f"refs/pull/{pull['number']}/merge", sha=merge)

    def upload(self, name, content):
        self._github.upload(name, content, **self._upload_as)

    def use_a_persons_token(self):
        self._github.login = "dev"

    def comments(self, number):
        return [comment["body"] for comment in self._github.comments if comment["number"] == number]

    def states(self, sha, context):
        return [each["state"] for each in self._github.statuses if (each["sha"], each["context"]) == (sha, context)]

    def _pulls_of(self, branch):
        return [pull for pull in self._github.pulls if pull["head"]["ref"] == branch]
