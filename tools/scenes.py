"""Each scene leaves one kind of report on pull request 1 of a forge."""

from dataclasses import replace

from gate.simulator.agent import Agent
from gate.simulator.support_suite import PROMPT, prompted_suite, support_suite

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


SCENES = (passing, regression, broken_main, no_baseline, skipped, many_failures, ten_suites)
