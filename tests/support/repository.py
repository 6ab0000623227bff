"""A repository whose workflow runs the gate and uploads its history, as the examples do."""

from dataclasses import dataclass

from gate.history.format import parse_history
from tests.support.github import REPOSITORY, pull
from tests.support.world import Ran, pull_request

HISTORY = "eval-history.json"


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
    def __init__(self, world, **inputs):
        self.world, self.github = world, world.github
        self.inputs = {"history_file": HISTORY, "max_regressions": 0, "min_pass_rate": 0, **inputs}
        self.github.pulls = []
        self._numbers = iter(range(600, 10**6))
        world.store_artifacts()

    def push(self, files=(), *, branch="main", upload=True, **inputs):
        before = self.github.branches.get(branch, "0" * 40)
        sha = self.github.commit(files, branch=branch)
        return self.start("push", {"before": before}, f"refs/heads/{branch}", sha, branch, upload=upload, **inputs)

    def pull_request(self, files=(), *, base="main", event="pull_request", **inputs):
        github = self.github
        tip = github.branches[base]
        head = github.branches["feature"] = github.commit(files, parents=[tip])
        merge = github.commit(files, parents=[tip, head])
        github.pulls = [pull(sha=head, base=base)]
        payload = pull_request(sha=head)
        payload["pull_request"]["base"] = {"ref": base, "sha": tip, "repo": {"full_name": REPOSITORY}}
        checked_out = merge if event == "pull_request" else tip
        return self.start(event, payload, "refs/pull/7/merge", checked_out, "feature", **inputs)

    def start(self, event, payload=(), ref="refs/heads/main", sha=None, branch="main", *, upload=True, **inputs):
        job = Job(next(self._numbers), event, dict(payload), ref, sha or self.github.branches["main"], branch)
        return self.run(job, upload=upload, **inputs)

    def run(self, job, *, upload=True, **inputs):
        """Also runs a job again. The workspace holds its commit's files, and no history is left in it."""
        world, paid = self.world, len(self.world.simulator.runs)
        for name, content in self.github.files.get(job.sha, {}).items():
            (world.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            world.write(name, content)
        world.on(job.event, job.payload, ref=job.ref, sha=job.sha)
        world.env["GITHUB_RUN_ID"] = str(job.number)
        job.ran = world.action(**self.inputs | inputs)
        job.runs = world.simulator.runs[paid:]
        written = world.workspace / HISTORY
        job.history = world.read(HISTORY) if written.exists() else None
        written.unlink(missing_ok=True)
        if upload:
            self.upload(job)
        return job

    def upload(self, job):
        """With `overwrite: true`."""
        if job.history:
            self.github.artifacts = [each for each in self.github.artifacts if each is not job.artifact]
            name = job.ran.outputs["history-artifact"]
            where = {"branch": job.branch, "event": job.event, "sha": job.sha}
            job.artifact = self.github.upload(name, job.history, job=job.number, **where)
