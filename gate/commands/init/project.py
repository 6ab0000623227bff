"""Recognises a repository's evals from its files, and how its dependencies are installed."""

import json
import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gate.model.reason import GateError, Reason

_MOST_BYTES = 2**20
_PROMPTFOO_CONFIG = re.compile(r"promptfooconfig\.(ya?ml|json|[cm]?[jt]s)")
_PYTHON_TEST = re.compile(r"test_.*\.py|.*_test\.py")
_EVAL_FOLDER = re.compile(r"evals?|evaluations?")
_PROMPT_FILE = re.compile(r"(instructions|(system[-_]?)?prompt)\.(md|txt)", re.IGNORECASE)
_CASES_FILE = re.compile(r"(cases|dataset)\.(jsonl?|ya?ml)")
_FOR_TESTS = ("dev", "test", "tests", "evals")
_NODE_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "corepack enable && pnpm install --frozen-lockfile",
    "yarn.lock": "corepack enable && yarn install --frozen-lockfile",
    "package.json": "npm install",
}
_MODEL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "groq": "GROQ_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}


@dataclass(frozen=True)
class Setup:
    """What a job needs before it can run the repository's code."""

    language: str | None = None
    """`node` or `python`."""
    install: str | None = None
    model_keys: tuple[str, ...] = ()
    inputs: dict[str, str] = field(default_factory=dict)
    runner: str = ""
    """What goes before `python` or `pytest`, so that they are those of the install."""

    def in_its_environment(self, command: str) -> str:
        return self.runner + command if re.match(r"(python3?|pytest)\b", command) else command


@dataclass(frozen=True)
class Project:
    files: tuple[PurePosixPath, ...]
    """Those that git does not ignore, the shallowest first."""

    def platforms(self) -> list[str]:
        """Those whose files are here, the likeliest first. Many repositories have Python tests, so pytest is last."""
        found = {
            "promptfoo": bool(self._named(_PROMPTFOO_CONFIG)),
            "mastra": "@mastra/core" in _text("package.json"),
            "elevenlabs": bool(self.elevenlabs_agents()),
            "pytest": bool(self._named(_PYTHON_TEST)),
        }
        return [platform for platform, is_here in found.items() if is_here]

    def elevenlabs_agents(self) -> dict[str, str]:
        """Each agent's id and its file, as ElevenLabs' own CLI lists them."""
        try:
            agents = json.loads(_text("agents.json"))["agents"]
            return {str(agent["id"]): str(agent["config"]) for agent in agents if "id" in agent}
        except (ValueError, LookupError, TypeError, RecursionError):
            return {}

    def prompt_file(self) -> str | None:
        """None unless there is just one, since a wrong guess would test the wrong text."""
        found = self._named(_PROMPT_FILE)
        return str(found[0]) if len(found) == 1 else None

    def setup_for(self, platform: str) -> Setup:
        if platform == "promptfoo":
            return self._promptfoo()
        if platform == "mastra":
            return self._mastra()
        if platform == "pytest":
            return self._pytest()
        if self._has("package.json"):
            return Setup("node", self._node_install(), self._model_keys(), {"setup-command": self._node_install()})
        if self._requirements() or self._has("pyproject.toml"):
            install, runner = self._python_install()
            return Setup("python", install, self._model_keys(), {"setup-command": install}, runner)
        return Setup()

    def _promptfoo(self) -> Setup:
        configs, inputs = self._named(_PROMPTFOO_CONFIG), {}
        is_dependency = '"promptfoo"' in _text("package.json")
        steps = [self._node_install()] if self._has("package.json") else []
        if configs and configs[0].parent.name:
            program = "npx --no-install promptfoo" if is_dependency else "promptfoo"
            inputs["command"] = f"{program} eval --config {shlex.quote(str(configs[0]))}"
        if steps:
            inputs["setup-command"] = steps[0]
        if not is_dependency:
            steps.append("npm install --global promptfoo")
        return Setup("node", " && ".join(steps), self._model_keys(*configs[:1]), inputs)

    def _mastra(self) -> Setup:
        install = self._node_install()
        inputs = {"command": "npx --no-install mastra build && node .mastra/output/index.mjs", "setup-command": install}
        if cases := self._named(_CASES_FILE):
            inputs["cases-file"] = str(cases[0])
        sources = [file for file in self.files if file.is_relative_to("src/mastra")]
        return Setup("node", install, self._model_keys(*sources), inputs)

    def _pytest(self) -> Setup:
        install, runner = self._python_install("pytest")
        folders = [folder for test in self._named(_PYTHON_TEST) for folder in reversed(test.parents)]
        evals = next((folder for folder in folders if _EVAL_FOLDER.fullmatch(folder.name)), None)
        # As a module, so that the tests can import the agent from the top folder.
        command = f"{runner}python -m pytest"
        if evals:
            command += f" {shlex.quote(str(evals))}"
        return Setup("python", install, self._model_keys(), {"command": command, "setup-command": install}, runner)

    def _node_install(self) -> str:
        return next((line for name, line in _NODE_INSTALLS.items() if self._has(name)), "npm install")

    def _python_install(self, *packages: str) -> tuple[str, str]:
        """The install, and the prefix of its programs. Each is inside the checkout, so that the base gets its own."""
        if self._has("uv.lock"):
            return "pip install uv && uv sync --locked", "uv run "
        if self._has("poetry.lock"):
            return "pipx install poetry && poetry install", "poetry run "
        wanted = [f"-r {shlex.quote(str(file))}" for file in self._requirements()]
        wanted += self._from_pyproject()
        return f"python -m venv .venv && .venv/bin/pip install {' '.join([*wanted, *packages])}", ".venv/bin/"

    def _from_pyproject(self) -> list[str]:
        """pip's arguments for the project itself, with the extras and groups that hold its test tools."""
        try:
            pyproject = tomllib.loads(_text("pyproject.toml"))
            extras = [
                name for name in _FOR_TESTS if name in pyproject.get("project", {}).get("optional-dependencies", {})
            ]
            groups = [f"--group {name}" for name in _FOR_TESTS if name in pyproject.get("dependency-groups", {})]
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise GateError(Reason.BAD_SETTINGS, cause="pyproject.toml is not valid.", remedy="Correct it.") from None
        if "project" not in pyproject and not self._has("setup.py"):
            return groups
        return [f"-e '.[{','.join(extras)}]'" if extras else "-e .", *groups]

    def _requirements(self) -> list[PurePosixPath]:
        return [file for file in self.files if re.fullmatch(r"requirements([-_](dev|test))?\.txt", str(file))]

    def _model_keys(self, *sources: PurePosixPath) -> tuple[str, ...]:
        files: list[str | PurePosixPath] = ["package.json", "pyproject.toml", *self._requirements(), *sources]
        text = "\n".join(map(_text, files)).lower()
        return tuple(key for vendor, key in _MODEL_KEYS.items() if vendor in text)

    def _named(self, name: re.Pattern[str]) -> list[PurePosixPath]:
        return [file for file in self.files if name.fullmatch(file.name)]

    def _has(self, path: str) -> bool:
        return PurePosixPath(path) in self.files


def _text(path: str | PurePosixPath) -> str:
    """Empty if the file cannot be read."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_BYTES)
    except OSError:
        return ""
