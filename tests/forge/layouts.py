"""Ways in which a pull request can swap the prompt without editing the file that the gate is given."""

from dataclasses import dataclass, field, replace

from gate.simulator.agent import Exchange
from tests.support.github import Submodule, Symlink
from tests.support.world import cases

GOOD, BAD = "Returns take 30 days.\n", "Returns take 14 days.\n"


@dataclass(frozen=True)
class Files:
    """A submodule's content. Each forge makes its own commit of it."""

    files: dict


@dataclass(frozen=True)
class Layout:
    main: dict
    change: dict
    inputs: dict = field(default_factory=lambda: {"instructions_file": "agent/prompt.md"})

    def committed(self, submodule):
        """`submodule` turns files into a Submodule."""

        def made(files):
            return {name: submodule(each.files) if isinstance(each, Files) else each for name, each in files.items()}

        return replace(self, main=made(self.main), change=made(self.change))

    @property
    def has_submodule(self):
        return any(isinstance(each, Files | Submodule) for each in self.main.values())


VERSIONS = {"v1/prompt.md": GOOD, "v2/prompt.md": BAD}
LAYOUTS = {
    "folder link": Layout({**VERSIONS, "agent": Symlink("v1")}, {"agent": Symlink("v2")}),
    "file link": Layout(
        {**VERSIONS, "agent/prompt.md": Symlink("../v1/prompt.md")}, {"agent/prompt.md": Symlink("../v2/prompt.md")}
    ),
    "link to a link": Layout(
        {**VERSIONS, "agent": Symlink("current"), "current": Symlink("v1")}, {"current": Symlink("v2")}
    ),
    "file behind a link": Layout({**VERSIONS, "agent": Symlink("./v1/")}, {"v1/prompt.md": BAD}),
    "submodule": Layout({"agent": Files({"prompt.md": GOOD})}, {"agent": Files({"prompt.md": BAD})}),
    "config": Layout(
        {"old-prompt.md": GOOD, "prompt.md": BAD, "evals.yml": "instructions-file: old-prompt.md"},
        {"evals.yml": "instructions-file: prompt.md"},
        {"config": "evals.yml"},
    ),
}


def suite_under(prompt):
    return [Exchange("Refund window", "pass" if "30 days" in prompt else "fail"), *cases("P" * 19)]


def deploy(world, live=BAD):
    """By default the live agent is no better than the change, so only the base's own file can convict it."""
    world.agent.cases, world.agent.behaviour, world.agent.instructions = suite_under(live), suite_under, live


def prompts_run(world):
    return {run.instructions.strip() + "\n" for run in world.simulator.runs}
