"""Runs a Gitea job's workflow under act, on this machine, where the runners are installed."""

import shutil
import subprocess

import yaml

from tests.support.world import ROOT

ACTION = "acme/agent-eval-gate@v1"
# As actions/checkout with `persist-credentials: false`, which cannot be fetched here.
CHECK_OUT = """
git init --quiet
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
git -c http.extraHeader="Authorization: token ${{ github.token }}" fetch --quiet --depth 1 origin "$GITHUB_SHA"
git checkout --quiet FETCH_HEAD
test "$(git rev-list --count HEAD)" = 1
"""


def run_workflow(job, workflow, folder, stand_ins=(), environment=()):
    """Returns whether the job was green, and its log. `stand_ins` maps actions to the scripts that replace them."""
    (folder / "empty").mkdir(parents=True)
    (folder / "workflow.yml").write_text(workflow)
    actions = {ACTION: folder / "action"}
    for name in ("gate", "native", "requirements"):
        shutil.copytree(ROOT / name, actions[ACTION] / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "entrypoint.py", actions[ACTION])
    for number, (name, script) in enumerate(dict(stand_ins).items()):
        actions[name] = folder / f"stand-in-{number}"
        actions[name].mkdir()
        runs = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
        (actions[name] / "action.yml").write_text(yaml.dump({"name": name, "description": name, "runs": runs}))

    variables = job.variables(folder / "event.json") | {"SHA_REF": job.commit} | dict(environment)
    del variables["GITHUB_EVENT_PATH"]
    command = ["act", "pull_request", "-P", "ubuntu-latest=-self-hosted", "-W", folder / "workflow.yml"]
    command += ["-e", folder / "event.json", f"--secret=GITHUB_TOKEN={job.token}", "--no-cache-server"]
    command += ["--action-offline-mode", "--no-skip-checkout", f"--action-cache-path={folder}/act"]
    command += [f"--local-repository={name}={path}" for name, path in actions.items()]
    command += [f"--env={name}={value}" for name, value in variables.items()]
    done = subprocess.run(command, cwd=folder / "empty", text=True, timeout=900, capture_output=True)
    job.finish(success=done.returncode == 0)
    return done.returncode == 0, done.stdout + done.stderr
