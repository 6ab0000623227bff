"""The workflow that `eval-gate init` writes around the gate's step: its events, permissions, queue and set-up steps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

NAME, JOB = "Agent evals", "evals"
GITEA_CHECK = f"{NAME} / {JOB} (pull_request)"
_SETUP_STEPS: dict[str, tuple[str, dict[str, object]]] = {
    "node": ("actions/setup-node@v6", {"node-version": 24}),
    "python": ("actions/setup-python@v6", {"python-version": "3.13"}),
}


@dataclass(frozen=True)
class Workflow:
    action: str
    """As `uses` names the container action."""
    inputs: Mapping[str, str]
    native: bool
    checks_out: bool
    language: str | None
    install: str | None
    model_keys: Sequence[str]
    platform_keys: Sequence[str]
    """The names of the secrets, which are those of their variables too."""
    history_of: str | None
    """The branch whose pushes are recorded."""
    sets_status: bool
    shares_agent: bool

    def render(self) -> str:
        job = {"runs-on": "ubuntu-latest", **self._queue(), "steps": [*self._setup_steps(), self._gate_step()]}
        document = {"name": NAME, "on": self._events(), "permissions": self._permissions(), "jobs": {JOB: job}}
        text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
        # PyYAML quotes the key, which YAML 1.1 would read as true.
        return text.replace("\n'on':", "\non:", 1)

    def _events(self) -> object:
        # A pull request has no filter: a workflow that does not start leaves its required check pending for ever.
        if not self.history_of:
            return ("pull_request", "merge_group")
        push = {"branches": (self.history_of,)}
        return {"pull_request": None, "merge_group": None, "push": push, "workflow_dispatch": None}

    def _permissions(self) -> dict[str, str]:
        granted = {"contents": "write" if self.history_of else "read", "pull-requests": "write"}
        if self.sets_status:
            granted["statuses"] = "write"
        return granted

    def _queue(self) -> dict[str, object]:
        """All jobs share a staging agent, so they take turns. Without `queue`, a third would cancel the second."""
        if self.shares_agent:
            return {"concurrency": {"group": "staging-agent", "queue": "max"}}
        return {}

    def _setup_steps(self) -> list[dict[str, object]]:
        steps: list[dict[str, object]] = []
        if self.checks_out:
            steps.append({"uses": "actions/checkout@v7", "with": _OneLine({"persist-credentials": False})})
        if self.language:
            action, inputs = _SETUP_STEPS[self.language]
            steps.append({"uses": action, "with": _OneLine(inputs)})
        if self.install:
            steps.append({"run": self.install})
        return steps

    def _gate_step(self) -> dict[str, object]:
        inputs: dict[str, object] = {name: _typed(text) for name, text in self.inputs.items()}
        variables = [*self.model_keys, *self.platform_keys]
        if self.platform_keys and "platform" in inputs:
            inputs["api-key"] = _secret(variables.pop())
        repository, _, ref = self.action.rpartition("@")
        step: dict[str, object] = {"uses": f"{repository}/native@{ref}" if self.native else self.action}
        if variables:
            step["env"] = {name: _secret(name) for name in variables}
        return step | {"with": inputs}


def _secret(name: str) -> str:
    return f"${{{{ secrets.{name} }}}}"


def _typed(text: str) -> str | int:
    """So that a plain number is written without quotes."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,8}", text) else text


class _OneLine(dict[str, Any]):
    pass


class _Dumper(yaml.SafeDumper):
    """Writes YAML as workflows are usually typed. A tuple is a list on one line."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", ""))
_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))
_Dumper.add_representer(_OneLine, lambda dumper, items: dumper.represent_mapping("tag:yaml.org,2002:map", items, True))
# GitHub reads YAML 1.2, in which an id such as 12e4 or 0189 is a number unless it is quoted.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[0-9]+([eE][0-9]+)?$"), list("0123456789"))
