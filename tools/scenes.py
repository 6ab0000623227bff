"""Each scene leaves one kind of report on pull request 1 of a forge."""

import json
import subprocess
from dataclasses import replace

from gate.simulator.agent import Agent, Exchange
from gate.simulator.support_suite import PROMPT, prompted_suite, support_suite
from tests.real.runners import promptfoo_environment

FILE, HISTORY = "prompt.md", "history.json"
# The repository is public, so that the browser needs no login.
USUAL = {"name": "Support agent", "details": "full"}
GATED = USUAL | {"max_regressions": 0, "history_file": HISTORY}
THREE = ("Refund window", "Hands over to a person", "Shipping to Canada")


def push(world, forge, files, **inputs):
    forge.commit("main", {world.write(name, text): text for name, text in files.items()})
    forge.start("push", "main")
    forge.upload(world.action(**inputs).outputs["history-artifact"], world.read(HISTORY))
    (world.workspace / HISTORY).unlink()


def pull_request(world, forge, files, **inputs):
    forge.commit("edit", {world.write(name, text): text for name, text in files.items()})
    forge.open_pull("edit")
    forge.start("pull_request", "edit")
    world.action(**inputs)


def passing(world, forge):
    world.agent.cases = support_suite("Boot sizing")
    pull_request(world, forge, {FILE: PROMPT}, **USUAL, instructions_file=FILE)


def regression(world, forge):
    world.agent.cases, world.agent.behaviour = support_suite(), prompted_suite()
    inputs = GATED | {"instructions_file": FILE, "min_pass_rate": 85}
    push(world, forge, {FILE: PROMPT}, **inputs, baseline_runs=12)
    pull_request(world, forge, {FILE: PROMPT.replace("30 days", "14 days")}, **inputs)


# It takes the days of a refund from the prompt, and gets "Boot sizing" wrong the first time that it is asked.
PROVIDER = r"""
const fs = require("node:fs");
module.exports = class {
  id() { return "support"; }
  async callApi(prompt, { vars }) {
    const [right, wrong] = require("./answers.json")[vars.question];
    const asked = `${process.env.HOME}/asked`;
    if (wrong !== right && !fs.existsSync(asked)) {
      fs.writeFileSync(asked, "");
      return { output: wrong };
    }
    return { output: right.replace("30 days", prompt.match(/\d+ days/)[0]) };
  }
};
"""


def promptfoo(world, forge):
    suite, flaky = support_suite(), support_suite("Boot sizing")
    answers = {case.question: (case.answer, other.answer) for case, other in zip(suite, flaky, strict=True)}
    tests = [
        {
            "description": case.name,
            "vars": {"question": case.question},
            "assert": [{"type": "contains", "value": "30 days" if "30 days" in case.answer else case.answer}],
        }
        for case in suite
    ]
    config = {"prompts": [f"file://{FILE}"], "providers": ["file://agent.cjs"], "tests": tests}
    files = {"promptfooconfig.json": json.dumps(config), "answers.json": json.dumps(answers), "agent.cjs": PROVIDER}
    forge.commit("main", files | {FILE: PROMPT})
    forge.commit("edit", {FILE: PROMPT.replace("30 days", "14 days")})
    forge.open_pull("edit")
    forge.start("pull_request", "edit")
    subprocess.run(["git", "clone", "--quiet", "--branch", "edit", forge.repository.url, world.workspace], check=True)
    world.env |= promptfoo_environment(world.folder)
    world.native(**USUAL, platform="promptfoo", max_regressions=0, min_pass_rate=80, github_token=forge.job.token)


def changed_suite(world, forge):
    world.agent.cases = support_suite()
    push(world, forge, {"a": "1"}, **GATED, baseline_runs=3)
    refunds, _, third, *rest = support_suite(*THREE[1:])
    easier = replace(refunds, question="Can I return an item?")
    world.agent.cases = [easier, replace(third, name=f"{third.name}, again"), *rest, Exchange("Offers help")]
    pull_request(world, forge, {"b": "1"}, **GATED, min_pass_rate=80, quarantine="\n".join(THREE[1:]))


def unsettled(world, forge):
    world.agent.cases, world.agent.behaviour = support_suite(), prompted_suite()
    forge.commit("main", {FILE: PROMPT})
    inputs = USUAL | {"instructions_file": FILE, "max_regressions": 0, "confirm_runs": 0, "min_pass_rate": 80}
    pull_request(world, forge, {FILE: PROMPT.replace("30 days", "14 days")}, **inputs)


def token_budget(world, forge):
    def behaviour(prompt):
        return [replace(case, answer=case.answer + " " * 4 * len(prompt)) for case in support_suite()]

    world.agent.cases, world.agent.behaviour = support_suite(), behaviour
    forge.commit("main", {FILE: PROMPT})
    pull_request(world, forge, {FILE: PROMPT * 12}, **USUAL, instructions_file=FILE, max_token_increase=20)


def awkward_answers(world, forge):
    answers = [
        "Ask @dev1 about #1, !1 or GH-1, see https://shop.example/returns or mail help@shop.example :smile:",
        "**Refunds** cost $5 or $10. ![x](https://shop.example/x.png) <img src=x> [[Home]] _within_ 3-5 days (9:30).",
        "Thank you for asking! " * 30,
    ]
    world.agent.cases = [Exchange(f"What's case {n}?", "fail", answer=answer) for n, answer in enumerate(answers)]
    pull_request(world, forge, {"a": "1"}, **USUAL)


def broken_main(world, forge):
    world.agent.cases = support_suite()
    push(world, forge, {"a": "1"}, **GATED, baseline_runs=10)
    world.agent.cases = support_suite(*THREE)
    push(world, forge, {"a": "2"}, **GATED)
    pull_request(world, forge, {"b": "1"}, **GATED)


def no_baseline(world, forge):
    world.agent.cases = support_suite("Boot sizing")
    pull_request(world, forge, {"a": "1"}, **GATED)


def skipped(world, forge):
    passing(world, forge)
    forge.commit("edit", {"notes.md": "Notes"})
    forge.start("pull_request", "edit")
    world.action(**USUAL, paths="agent/**")


def many_failures(world, forge):
    apology = "I'm sorry, I can't help with that right now. Please try again later. " * 9
    wrong = {"result": "fail", "answer": apology, "reason": "The agent declined a question that it should answer."}
    world.agent.cases = [replace(case, name=f"{case.name} {n}", **wrong) for n in range(10) for case in support_suite()]
    pull_request(world, forge, {"a": "1"}, **USUAL)


def ten_suites(world, forge):
    green = ["Sales", "Returns", "Bookings", "Onboarding", "Warranty", "Loyalty", "Wholesale"]
    suites = {"Support": support_suite(*THREE), "Shipping": support_suite(*THREE, "Boot sizing")}
    world.simulator.agents = {name: Agent(suites.get(name) or support_suite()) for name in [*suites, *green]}
    entries = "".join(f"- {{agent-id: {name}, name: {name}}}\n" for name in [*suites, *green, "Billing"])
    inputs = USUAL | {"config": "evals.yml", "agent_id": None, "name": "Customer agents"}
    pull_request(world, forge, {"evals.yml": f"suites:\n{entries}"}, **inputs)


SCENES = (
    passing,
    regression,
    promptfoo,
    changed_suite,
    unsettled,
    token_budget,
    awkward_answers,
    broken_main,
    no_baseline,
    skipped,
    many_failures,
    ten_suites,
)
