"""Checks the GitHub stand-in, and what the gate sends to it, against GitHub's own OpenAPI description. Needs npm.

The stand-in sends a subset of each object. So each field that it sends must exist and fit, but none is required.
"""

import json
import tempfile
from pathlib import Path

from jsonschema import Draft4Validator

from gate.forge.github import artifacts
from tests.forge.asking import ask, base_file, call, listed_artifacts
from tests.support.github import HEAD, MERGE, OLDER, ROUTES, Submodule, Symlink
from tests.support.world import World
from tools import npm

PACKAGE = "@octokit/openapi@24.0.0"


def exchanges():
    """Real runs of the gate, and the questions that it asks before one. Between them they use every route."""
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), "chatvia", "PP", virtual=True) as world:
        world.store_artifacts()
        _ask_about_a_pull_request(world)
        world.github.login = "robot"
        world.on("push", ref="refs/heads/feature", sha=HEAD)
        world.action(status_context="evals")
        run = {"head_sha": HEAD, "head_branch": "feature", "event": "pull_request"}
        world.on("workflow_run", {"workflow_run": {**run, "head_repository": {"full_name": "acme/shop"}}})
        world.action()
        world.on("issue_comment", {"issue": {"number": 7, "pull_request": {}}})
        world.action()
        world.on("push", sha=OLDER)
        for _ in range(2):
            world.action(history_branch="eval-history")
        return world.github.exchanges


def _ask_about_a_pull_request(world):
    world.github.files[OLDER] = {"old.md": "Be brief.", "link.md": Symlink("old.md"), "lib": Submodule(HEAD)}
    world.github.changed = {7: ["other.md", ("old.md", "new.md")], OLDER: ["other.md"]}
    for path in ("link.md", "lib/prompt.md"):
        base_file(world, path)
    ask(world, "changed_files")
    ask(world, "parents", MERGE)
    ask(world, "links", [OLDER])
    world.github.upload("history", "{}", event="deployment_status")
    [artifact] = listed_artifacts(world, "history", "main")
    call(world, artifacts.trust, artifact, "main")
    call(world, artifacts.download, artifact, None)


class Description:
    def __init__(self, document):
        self.document = document

    def resolve(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.document["components"][kind][name]
        return node

    def misfits(self, value, schema, where):
        schema = self.resolve(schema)
        if options := schema.get("oneOf") or schema.get("anyOf"):
            yield from min((list(self.misfits(value, option, where)) for option in options), key=len)
        elif value is not None or not schema.get("nullable"):
            shallow = Draft4Validator({key: schema[key] for key in ("type", "enum") if key in schema})
            yield from (f"{where}: {error.message}" for error in shallow.iter_errors(value))
            for item in value if isinstance(value, list) else ():
                yield from self.misfits(item, schema.get("items", {}), f"{where}[]")
            for name, item in value.items() if isinstance(value, dict) else ():
                field = schema.get("properties", {}).get(name)
                yield from self.misfits(item, field, f"{where}.{name}") if field else [f"{where}.{name}: no such field"]

    def check(self, template, request, reply):
        operation = self.document["paths"].get(template, {}).get(request.method.lower())
        if not operation:
            yield "no such route"
            return
        parameters = {self.resolve(parameter)["name"] for parameter in operation.get("parameters", ())}
        yield from (f"no such parameter: {name}" for name in request.query.keys() - parameters)
        if request.body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            yield from self.misfits(request.json, schema, "request")
            yield from (f"request lacks {name}" for name in set(schema.get("required", ())) - request.json.keys())
        if str(reply.status) not in operation["responses"]:
            yield f"undeclared status {reply.status}"
        elif "raw" in request.headers.get("Accept", ""):
            return
        elif content := self.resolve(operation["responses"][str(reply.status)]).get("content"):
            yield from self.misfits(reply.data, content["application/json"]["schema"], "reply")


def main():
    description = Description(json.loads(npm.file_of(PACKAGE, "generated/api.github.com.json")))
    seen = exchanges()
    used = {(request.method, template) for template, request, _ in seen}
    faults = {f"{method} {template}: never used" for method, template in ROUTES.keys() - used}
    for template, request, reply in seen:
        faults |= {f"{request.method} {template}: {fault}" for fault in description.check(template, request, reply)}
    print(f"{len(seen)} exchanges on {len(used)} routes against {PACKAGE}: {len(faults)} faults")
    print(*sorted(faults), sep="\n")
    return bool(faults)


if __name__ == "__main__":
    raise SystemExit(main())
