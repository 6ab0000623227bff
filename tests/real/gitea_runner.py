"""Speaks the runner's side of Gitea Actions, so that a test holds a real job: its event, token and artifacts."""

import hashlib
import io
import json
import zipfile
from datetime import UTC, datetime

import httpx

from tests.real import process

WORKFLOW_PATH = ".github/workflows/gate.yml"
# The test does the job's work, so the step never runs.
WORKFLOW = """\
name: Evals
on: [push, pull_request]
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - run: "true"
"""

_RUNNER_SERVICE = "/api/actions/runner.v1.RunnerService"
_ARTIFACT_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService"
# Each becomes the variable GITHUB_<KEY>.
_CONTEXT_KEYS = (
    "actor",
    "base_ref",
    "event_name",
    "head_ref",
    "job",
    "ref",
    "ref_name",
    "ref_type",
    "repository",
    "repository_owner",
    "run_attempt",
    "run_id",
    "run_number",
    "sha",
    "workflow",
)


class Runner:
    """Registers with one repository, and commits the workflow to its `main`. Make it before any branch."""

    def __init__(self, repository, workflow=WORKFLOW):
        self.url = repository.gitea.url
        self._headers = {}
        self._fetched = []
        token = repository.call("POST", "/actions/runners/registration-token")["token"]
        runner = self.call("Register", {"name": "test", "token": token, "labels": ["ubuntu-latest"]})["runner"]
        self._headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        repository.commit("main", {WORKFLOW_PATH: workflow}, message="Add the workflow")

    def take(self, event_name, commit):
        """Waits for the job of that event and commit. For a pull request, the commit is its head.

        Gitea cancels a push job, and with it the job's token, when the same branch is pushed again.
        """

        def matching_job():
            while task := self.call("FetchTask", {}).get("task"):
                self._fetched.append(Job(self, task))
            for job in self._fetched:
                if (job.context["event_name"], job.commit) == (event_name, commit):
                    self._fetched.remove(job)
                    return job
            return None

        return process.wait_for(matching_job, f"the {event_name} job of {commit}")

    def call(self, method, message):
        with process.client(self.url, headers=self._headers) as client:
            return process.checked(client.post(f"{_RUNNER_SERVICE}/{method}", json=message))


class Job:
    def __init__(self, runner, task):
        self._runner = runner
        self._id = task["id"]
        self.context = task["context"]
        self.event = self.context["event"]
        self.token = self.context["token"]
        self.run_id = int(self.context["run_id"])
        pull_request = self.event.get("pull_request")
        self.commit = pull_request["head"]["sha"] if pull_request else self.event.get("after", self.context["sha"])

    def variables(self, event_path):
        """Writes the event to that file, and returns the variables that describe the job.

        The token is not among them, since a workflow passes it as an input. Nor are the workspace and output files.
        """
        event_path.write_text(json.dumps(self.event))
        from_context = {f"GITHUB_{key.upper()}": str(self.context[key]) for key in _CONTEXT_KEYS}
        # A runner builds the addresses from the one that it was registered with.
        return from_context | {
            "CI": "true",
            "GITEA_ACTIONS": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{self._runner.url}/api/v1",
            "GITHUB_EVENT_PATH": str(event_path),
            "GITHUB_GRAPHQL_URL": "",
            "GITHUB_SERVER_URL": self._runner.url,
        }

    def upload_artifact(self, name, files):
        """Zips the files, a map of names to text or bytes, as upload-artifact v4 does. Returns the artifact's id."""
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
            for path, content in files.items():
                writer.writestr(path, content)
        return self.upload_archive(name, archive.getvalue())

    def upload_archive(self, name, data):
        """Uploads the bytes as they are, so they may be a corrupt archive."""
        artifact = {"name": name, "workflowRunBackendId": str(self.run_id), "workflowJobRunBackendId": str(self._id)}
        headers = {"Authorization": f"Bearer {self.context['gitea_runtime_token']}"}
        with process.client(self._runner.url, headers=headers) as client:

            def call(method, **fields):
                return process.checked(client.post(f"{_ARTIFACT_SERVICE}/{method}", json=artifact | fields))

            signed = httpx.URL(call("CreateArtifact", version=4)["signedUploadUrl"])
            # Only the path and the query are used, since Gitea may call itself by another host name.
            process.checked(client.put(f"{signed.raw_path.decode()}&comp=block", content=data))
            digest = hashlib.sha256(data).hexdigest()
            return int(call("FinalizeArtifact", size=len(data), hash=f"sha256:{digest}")["artifactId"])

    def finish(self, success=True):
        """Ends the job. Its token stops working."""
        result = "RESULT_SUCCESS" if success else "RESULT_FAILURE"
        state = {"id": self._id, "result": result, "stoppedAt": datetime.now(UTC).isoformat()}
        self._runner.call("UpdateTask", {"state": state})
