"""Writes the files that derive from the settings, outputs and reasons. A test fails when they are out of date."""

import json
import re
from functools import cache
from pathlib import Path

import yaml

from gate.model.policy import Policy
from gate.model.reason import Reason
from gate.model.target import Options
from gate.platforms import PLATFORMS
from gate.report.outputs import DESCRIPTIONS
from gate.settings import config
from gate.settings.declarations import Access, Step, Suite, all_settings
from gate.settings.inputs import NATIVE_INPUTS
from tools.examples import example

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "# Written by `make generate` from the settings' declarations. Edit those, or tools/generate.py.\n"
PURPOSE = "Run an AI agent's eval suite on a pull request, and fail if too few cases pass or the change breaks one."

OF_A_SUITE = (Suite, Policy, Options)
AUDIENCES = {
    "everyone": "platform min-pass-rate max-regressions confirm-runs critical quarantine paths name",
    "repository": "command setup-command cases-file base-ref",
    "hosted": "agent-id api-key base-url instructions-file agent-file staging-agent-id suite-id agent-version "
    "pass-when eval-status limit server-cap run-id base-file allow-http",
    "history": "history-branch baseline-runs history-file",
    "limits": "max-token-increase max-latency-increase min-cases timeout fail-fast fail-on",
    "reports": "comment-mode details status-context json-report junit-report github-token config",
}
"""The settings by who needs them, as the manual lists them."""
IN_CONFIG = {Step: "at the top", Access: "no"}
NOT_IN_ACTIONS = {"base-ref"}

# A name on PATH proves nothing: Windows, macOS and pyenv put placeholders there. So each one is tried.
NATIVE_INSTALL = """\
probe='import sys, pip, venv; print(sys.version_info >= (3, 11), end="")'
while IFS= read -r python; do
  answer=$("$python" -I -c "$probe" </dev/null 2>/dev/null) || continue
  if [ "$answer" = True ]; then
    own=$("$python" -I "$GITHUB_ACTION_PATH/install.py" </dev/null)
    echo "python=$own" >> "$GITHUB_OUTPUT"
    exit 0
  fi
done <<< "$(type -aP python3 python python3.{14,13,12,11})"
echo "::error::The gate needs Python 3.11 or later, with pip. Add actions/setup-python before this step."
exit 2
"""
NATIVE_RUN = 'exec "$EVAL_GATE_PYTHON" -I -u "$GITHUB_ACTION_PATH/../entrypoint.py"'


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data):
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _metadata(name, outputs, runs):
    # Defaults live in the code: one declared here would override the config file.
    inputs = {
        setting.name: {"description": setting.help + f" Default: `{setting.default}`." * bool(setting.default)}
        for setting in all_settings().values()
        if setting.name not in NOT_IN_ACTIONS
    }
    inputs["github-token"]["default"] = "${{ github.token }}"
    branding = {"icon": "check-circle", "color": "green"}
    action = {"name": name, "description": PURPOSE, "branding": branding, "inputs": inputs, "outputs": outputs}
    return NOTICE + yaml.dump(action | {"runs": runs}, Dumper=_Dumper, sort_keys=False, width=115)


def docker_action():
    outputs = {name: {"description": text} for name, text in DESCRIPTIONS.items()}
    return _metadata("Agent Eval Gate", outputs, {"using": "docker", "image": "Dockerfile"})


def native_action():
    outputs = {
        name: {"description": text, "value": f"${{{{ steps.gate.outputs.{name} }}}}"}
        for name, text in DESCRIPTIONS.items()
    }
    # All at once, since only this form shows an input that is not declared.
    env = {NATIVE_INPUTS: "${{ toJSON(inputs) }}", "EVAL_GATE_PYTHON": "${{ steps.install.outputs.python }}"}
    steps = [
        {"id": "install", "shell": "bash", "run": NATIVE_INSTALL},
        {"id": "gate", "shell": "bash", "env": env, "run": NATIVE_RUN},
    ]
    return _metadata("Agent Eval Gate (native)", outputs, {"using": "composite", "steps": steps})


def config_schema():
    def keys(*groups):
        return {
            name: {"description": setting.help, **setting.schema}
            for name, setting in all_settings().items()
            if setting.group in groups
        }

    suite = {"type": "object", "additionalProperties": False, "properties": keys(*OF_A_SUITE)}
    suites = {"type": "array", "minItems": 1, "maxItems": config.MAX_SUITES, "items": suite}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Agent Eval Gate config",
        "type": "object",
        "additionalProperties": False,
        "properties": {"version": {"const": int(config.VERSION)}, **keys(*OF_A_SUITE, Step), "suites": suites},
    }
    return json.dumps(schema, indent=2) + "\n"


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def tables():
    found = {"outputs": _table(["Output", "Meaning"], ([f"`{name}`", text] for name, text in DESCRIPTIONS.items()))}
    for audience, names in AUDIENCES.items():
        settings = [all_settings()[name] for name in names.split()]
        rows = (
            [f"`{each.name}`", each.default and f"`{each.default}`", each.help, IN_CONFIG.get(each.group, "yes")]
            for each in settings
        )
        found[audience] = _table(["Setting", "Default", "Meaning", "In a config file"], rows)
    for platform in ("chatvia", "promptfoo"):
        found[f"example-{platform}"] = f"```yaml\n{example(platform)}```"
    for code in {reason.exit_code for reason in Reason}:
        rows = ([f"`{each.code}`", each.cause, each.remedy] for each in Reason if each.exit_code == code)
        found[f"exit-{code}"] = _table(["Reason", "Cause", "Remedy"], rows)
    return found


def _filled(page):
    generated = tables()
    return re.sub(
        r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{generated[match[2]]}\n{match[3]}",
        (ROOT / page).read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


@cache
def expected():
    return {
        "action.yml": docker_action(),
        "native/action.yml": native_action(),
        "schema/config.json": config_schema(),
        **{f"examples/{platform}.yml": example(platform) for platform in PLATFORMS},
        **{page: _filled(page) for page in ("README.md", "docs/settings.md", "docs/reasons.md")},
    }


if __name__ == "__main__":
    for path, text in expected().items():
        (ROOT / path).write_text(text, encoding="utf-8")
