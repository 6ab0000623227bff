"""`eval-gate init`: writes this repository's workflow. It starts no run and overwrites nothing."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, urlsplit
from urllib.request import url2pathname

import gate
from gate import platforms
from gate.commands.context import Context
from gate.commands.errors import collecting, show_findings
from gate.commands.init.project import Project, Setup
from gate.forge.git import GitFailed, Repository
from gate.forge.github.workflow import GITEA_CHECK, JOB, Workflow
from gate.forge.interface import ForgeError
from gate.model.reason import PASSED, Finding, GateError, Reason
from gate.model.text import plural
from gate.platforms.hosted.base import HostedPlatform
from gate.runtime import files
from gate.runtime.log import Log
from gate.settings.declarations import Settings
from gate.settings.resolve import resolve
from gate.stores.branch import USUAL_BRANCH

Ask = Callable[[str], str]
"""Puts a question to the person at the terminal."""

_UNKNOWN_ACTION = "OWNER/agent-eval-gate@main"
_FLOOR = 70
"""Real agents are flaky, so the threshold is only a floor, and single cases are left to `max-regressions`."""
_MARGIN = 10
"""How many points the threshold lies below the agent's worst recent run."""
_READING_TIME = "15s"
_AGENT = {"agent-id": "The agent's id"}
_QUESTIONS = {
    "chatvia": {
        "base-url": "Chatvia's address, such as https://chat.example.com",
        **_AGENT,
        "staging-agent-id": "The id of a staging agent that the gate may overwrite (Enter for none)",
    },
    "vapi": {**_AGENT, "suite-id": "The simulation suite's id"},
    "mastra": {**_AGENT, "pass-when": "The scores that pass, such as accuracy >= 0.8"},
    "command": {"command": "The command that runs the evals"},
    **dict.fromkeys(("responsecx", "elevenlabs", "retell"), _AGENT),
}
_FIRST_INPUTS = ("platform", "base-url", "agent-id", "staging-agent-id", "suite-id", "command", "setup-command")


async def init(
    flags: Mapping[str, str],
    errors: Sequence[str],
    environ: Mapping[str, str],
    log: Log,
    ask: Ask | None,
    context_for: Callable[[Settings], Context],
) -> int:
    findings: list[Finding] = []
    with collecting(findings, log):
        repository = Repository(Path.cwd(), environ)
        project, path = await _project(repository), _free_path()
        if "history-file" in flags:
            errors = [*errors, "history-file: it would need an upload step. Use history-branch, which keeps itself."]
        inputs, setup = {name: text for name, text in flags.items() if text.strip()}, Setup()
        # A config file says for itself what is tested, and how that is judged.
        if "config" not in inputs:
            inputs, setup = _what_to_test(inputs, project, environ, log, ask)
            context = context_for(_resolved(inputs | {"timeout": _READING_TIME}, errors, environ))
            inputs = await _with_rules(inputs, context)
        settings = _resolved(inputs, errors, environ)
        inputs = {name: inputs[name] for name in (*_FIRST_INPUTS, *inputs) if name in inputs}
        branch = await _default_branch(repository)
        workflow = _workflow(inputs, settings, setup, await _action(repository, ask), branch)
        files.write(Path(path), [workflow.render()])
        log.line(f"✅ Wrote {path} for {settings.title}.")
        for line in _next_steps(workflow, settings, branch):
            log.line(line)
        return PASSED
    show_findings(findings, log, details=True)
    return findings[0].reason.exit_code


def _refusal(cause: str, remedy: str, *quotes: str) -> GateError:
    return GateError(Reason.BAD_SETTINGS, *quotes, cause=f"{cause} Nothing was written.", remedy=remedy)


def _free_path() -> str:
    # Gitea reads only the first of the two folders that exists.
    path = f"{'.gitea' if Path('.gitea/workflows').is_dir() else '.github'}/workflows/evals.yml"
    if Path(path).exists() or Path(path).is_symlink():
        raise _refusal(f"{path} exists.", "Edit it, or move it away and run `eval-gate init` again.")
    if why := files.why_unwritable(Path(path)):
        raise _refusal(f"{path} {why.partition('. ')[0]}.", "Make that folder, with the right to write to it.")
    return path


async def _project(repository: Repository) -> Project:
    try:
        listed = await repository.records("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except GitFailed:
        raise _refusal("This is not the top folder of a git repository.", "Run `eval-gate init` there.") from None
    except ForgeError as error:
        raise _refusal("The repository could not be read.", str(error)) from None
    # A name that holds an expression would be run by the workflow.
    names = [name for name in listed if "${{" not in name and "node_modules/" not in name]
    return Project(tuple(map(PurePosixPath, sorted(names, key=lambda name: (name.count("/"), name)))))


def _what_to_test(
    flags: dict[str, str], project: Project, environ: Mapping[str, str], log: Log, ask: Ask | None
) -> tuple[dict[str, str], Setup]:
    """A flag comes first, then what the files show, then the person's answer."""
    platform = flags.get("platform", "").strip().lower() or _recognise(project, log, ask)
    inputs = flags | {"platform": platform}
    if "baseline-runs" in flags:
        inputs.setdefault("history-branch", USUAL_BRANCH)
    if address := environ.get(f"{platform.upper()}_BASE_URL", "").strip():
        inputs.setdefault("base-url", address)
    setup = Setup()
    if platform not in platforms.HOSTED or (platform == "mastra" and "base-url" not in inputs):
        setup = project.setup_for(platform)
        inputs = setup.inputs | inputs
        if "setup-command" in flags:
            setup = replace(setup, install=flags["setup-command"])
        elif "command" in flags:
            inputs["command"] = setup.in_its_environment(flags["command"].strip())
        if "suite-id" in flags:
            inputs = {name: text for name, text in inputs.items() if name != "cases-file" or name in flags}
    agents = project.elevenlabs_agents() if platform == "elevenlabs" else {}
    if len(agents) == 1:
        inputs.setdefault("agent-id", next(iter(agents)))
    for name, question in _QUESTIONS.get(platform, {}).items():
        _ask_for(name, question, inputs, ask)
    if platform == "mastra" and "suite-id" not in inputs:
        _ask_for("cases-file", "The file that holds the dataset's items", inputs, ask)

    if inputs.get("agent-id") in agents:
        inputs.setdefault("agent-file", agents[inputs["agent-id"]])
    takes_prompt = platform in ("elevenlabs", "vapi") or "staging-agent-id" in inputs
    if takes_prompt and "agent-file" not in inputs:
        if prompt := project.prompt_file():
            inputs.setdefault("instructions-file", prompt)
        _ask_for("instructions-file", "The file that holds the agent's prompt (Enter for none)", inputs, ask)
    return inputs, setup


def _recognise(project: Project, log: Log, ask: Ask | None) -> str:
    names = ", ".join(platforms.PLATFORMS)
    if found := project.platforms():
        others = f" For {' or '.join(found[1:])}, which is here too, pass --platform." if found[1:] else ""
        log.line(f"Found the files of {found[0]}.{others}")
        return found[0]
    if ask and (answer := ask(f"The platform ({names})").strip().lower()):
        return answer
    raise _refusal("No evals were recognised in this repository.", f"Pass --platform with one of {names}.")


def _ask_for(name: str, question: str, inputs: dict[str, str], ask: Ask | None) -> None:
    if ask and name not in inputs and (answer := ask(question).strip()):
        inputs[name] = answer


def _resolved(inputs: Mapping[str, str], errors: Sequence[str], environ: Mapping[str, str]) -> Settings:
    """As the workflow's step will read them. The key alone may be missing, since it is stored as a secret later."""
    settings = resolve(inputs, environ, in_actions=True, errors=errors)
    if not settings.suites:
        wrong = [error for error in settings.errors if error not in settings.missing_keys]
        remedy = "Correct each one with the flag of that name. `eval-gate init --help` lists the flags."
        raise _refusal("Some settings are missing or wrong.", remedy, *wrong)
    return settings


async def _with_rules(inputs: dict[str, str], context: Context) -> dict[str, str]:
    """How the suite is judged, and what it is compared with."""
    [suite] = context.settings.suites
    rules = {}
    if suite.sends_revision and suite.files:
        # The platform is sent nothing else of a pull request, so no other file can change the result.
        rules["paths"] = "\n".join(dict.fromkeys(map(_glob_for, suite.files)))
    if "min-pass-rate" not in inputs:
        rules["min-pass-rate"] = str(await _threshold(context))
    rules["max-regressions"] = "0"
    # A staging agent runs only whole suites, which is too little evidence without a history.
    if not suite.sends_revision or suite.target.options.overwrites:
        rules |= {"history-branch": USUAL_BRANCH, "baseline-runs": "10"}
    return inputs | {name: text for name, text in rules.items() if name not in inputs}


def _glob_for(file: Path) -> str:
    return f"{file.parent.as_posix()}/**" if file.parent.name else file.name


async def _threshold(context: Context) -> int:
    """One that the agent clears, where its past runs are free to read."""
    [suite], log = context.settings.suites, context.log
    if suite.key_missing or suite.target.options.runs_command:
        return _FLOOR
    try:
        async with platforms.connect([(suite.platform, suite.target)], context.network, context.workspace) as [agent]:
            assert isinstance(agent, HostedPlatform)
            rates = [float(rate) for rate in await agent.past_pass_rates()]
    except GateError as error:
        log.warn(f"The agent's past runs could not be read. {error.finding.cause} {error.finding.remedy}")
        return _FLOOR
    if not rates:
        return _FLOOR
    threshold = max(0, 5 * math.floor((min(rates) - _MARGIN) / 5))
    runs = plural(len(rates), "run")
    log.line(f"The worst of the agent's last {runs} passed {min(rates):.0f}%, so min-pass-rate is {threshold}.")
    return threshold


async def _action(repository: Repository, ask: Ask | None) -> str:
    """The repository that this program was installed from, as `uses` names it."""
    url, ref = await installed_from(repository)
    name = url.path.strip("/").removesuffix(".git")
    if not url.hostname or name.count("/") != 1:
        owner = ask("The account that hosts agent-eval-gate (Enter to fill in later)").strip() if ask else ""
        return _UNKNOWN_ACTION.replace("OWNER", owner or "OWNER")
    if url.hostname == "github.com":
        return f"{name}@{ref}"
    # Gitea takes a whole address. A user name or password in it must not be written.
    if url.scheme in ("http", "https"):
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}/{name}@{ref}"
    return f"https://{url.hostname}/{name}@{ref}"


async def installed_from(repository: Repository) -> tuple[SplitResult, str]:
    """The git address and ref that pip recorded, or else the origin of the clone that this program came from."""
    home = Path(gate.__file__).parent.parent
    for record in home.glob("agent_eval_gate-*.dist-info/direct_url.json"):
        source = json.loads(record.read_bytes())
        url = urlsplit(source["url"])
        if url.scheme == "file":
            home = Path(url2pathname(url.path))
        elif "vcs_info" in source:
            return url, source["vcs_info"].get("requested_revision", "main")
    origin = await repository.at(home).answer("remote", "get-url", "origin") if home.is_dir() else None
    if origin and re.match(r"[\w.-]+@[\w.-]+:", origin):
        origin = f"ssh://{origin.replace(':', '/', 1)}"
    return urlsplit(origin or ""), "main"


async def _default_branch(repository: Repository) -> str:
    for name in await repository.default_branches():
        if await repository.commit(f"refs/heads/{name}") or await repository.commit(f"refs/remotes/origin/{name}"):
            return name
    return await repository.answer("branch", "--show-current") or "main"


def _workflow(inputs: Mapping[str, str], settings: Settings, setup: Setup, action: str, branch: str) -> Workflow:
    suites = settings.suites
    native = any(suite.target.options.runs_command for suite in suites)
    needing_keys = [suite.platform for suite in suites if suite.target.api_key or suite.key_missing]
    return Workflow(
        action,
        inputs,
        native,
        checks_out=native or "config" in inputs or any(suite.files or suite.target.options.files for suite in suites),
        language=setup.language,
        install=setup.install,
        model_keys=setup.model_keys,
        platform_keys=list(dict.fromkeys(map(platforms.key_variable, needing_keys))),
        history_of=branch if settings.step.history_branch else None,
        sets_status=bool(settings.step.status_context),
        shares_agent=any(suite.target.options.overwrites for suite in suites),
    )


def _next_steps(workflow: Workflow, settings: Settings, branch: str) -> Iterator[str]:
    yield ""
    yield "Left to do:"
    for number, step in enumerate(_left_to_do(workflow, branch), 1):
        yield f"  {number}. {step}"
    yield ""
    yield from _cost(workflow, settings)


def _left_to_do(workflow: Workflow, branch: str) -> Iterator[str]:
    if workflow.action == _UNKNOWN_ACTION:
        yield "In the workflow, replace OWNER with the account that hosts agent-eval-gate."
    if secrets := [*workflow.platform_keys, *workflow.model_keys]:
        yield f"Store {' and '.join(secrets)} under the repository's Settings → Secrets and variables → Actions."
    elif workflow.native:
        yield "If the evals need a model's key, store it as a secret and pass it in the gate step's `env`."
    if "staging-agent-id" in workflow.inputs:
        yield "Give the staging agent the live agent's model, sources and cases, and turn its auto-run off."
    starts_history = " Its first job starts the history." if workflow.history_of else ""
    yield f"Push the workflow to {branch}.{starts_history}"
    yield f"Require the status check `{JOB}` under Settings → Rules → Rulesets. On Gitea it is `{GITEA_CHECK}`."


def _cost(workflow: Workflow, settings: Settings) -> Iterator[str]:
    policy = settings.suites[0].policy
    yield "What it will cost:"
    checks = "Each pull request within `paths`" if "paths" in workflow.inputs else "Each pull request"
    if workflow.history_of:
        checks += f", and each push to {workflow.history_of},"
    yield f"  {checks} runs the suite once."
    if policy.max_regressions is not None:
        yield f"  Failing cases are run again, for at most {plural(policy.confirm_runs, 'more run')} of the suite."
    if policy.baseline_runs > 1:
        yield f"  The first job on {workflow.history_of} runs the suite {policy.baseline_runs} times."
    if not all(suite.files or suite.target.options.runs_command for suite in settings.suites):
        yield "It tests the agent as it is deployed. The platform's page in the docs says how to test a change itself."
