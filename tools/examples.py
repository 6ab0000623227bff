"""Each platform's example is what `eval-gate init` writes in a small repository of that kind."""

import io
import shlex
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from gate.main import main
from gate.runtime.signals import Signals

PROMPT = {"agent/instructions.md": "Be kind."}
SAMPLES = {
    "chatvia": (
        PROMPT,
        "--platform chatvia --base-url https://chat.example.com --agent-id a3f9c2e17b4d08 "
        "--staging-agent-id b71e04c9d2a653",
    ),
    "responsecx": ({}, "--platform responsecx --agent-id 3fa85f64-5717-4562-b3fc-2c963f66afa6"),
    "elevenlabs": (PROMPT, "--platform elevenlabs --agent-id agent_support_example"),
    "retell": ({}, "--platform retell --agent-id agent_support_example"),
    "vapi": (
        PROMPT,
        "--platform vapi --agent-id 7c9e6679-7425-40de-944b-e07fc1f90ae7 "
        "--suite-id 16fd2706-8baf-433b-82eb-8c7fada847da",
    ),
    "mastra": (
        {
            "package.json": '{"dependencies": {"@mastra/core": "1"}}',
            "package-lock.json": "{}",
            "src/mastra/index.ts": "model: 'openai/gpt-5'",
            "evals/cases.json": '[{"input": "When do you open?", "groundTruth": "At nine."}]',
        },
        "--agent-id support-agent --pass-when 'accuracy >= 0.8'",
    ),
    "promptfoo": (
        {
            "package.json": '{"devDependencies": {"promptfoo": "0"}}',
            "package-lock.json": "{}",
            "promptfooconfig.yaml": "providers: [openai:gpt-5]",
        },
        "",
    ),
    "pytest": ({"requirements.txt": "openai", "evals/test_support.py": ""}, ""),
    "command": ({"requirements.txt": "openai"}, "--platform command --command '.venv/bin/python evals.py'"),
}


def make_repository(folder, files):
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def example(platform):
    files, flags = SAMPLES[platform]
    log = io.StringIO()
    unknown_source = mock.patch("gate.commands.init.installed_from", return_value=(urlsplit(""), "main"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder), unknown_source:
        make_repository(Path(folder), files)
        assert main(["init", *shlex.split(flags)], {}, log, Signals()) == 0, log.getvalue()
        return Path(".github/workflows/evals.yml").read_text(encoding="utf-8")
