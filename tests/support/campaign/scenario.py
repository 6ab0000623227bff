"""What one trial asks of the gate, and how the agent truly behaves."""

import math
import random
from dataclasses import dataclass

from gate.platforms import LOCAL, PLATFORMS

BASE, CHANGE, OTHER = "Offer refunds for 30 days.", "Offer refunds for 14 days.", "Someone else's prompt."
SENT = ("sent", "agent-file", "both files")
_DELIVERIES = {
    "chatvia": ("deployed", "verified", "staged", "staged", "staged"),
    "elevenlabs": ("deployed", "sent", *SENT),
    "vapi": ("deployed", "sent", *SENT),
    "retell": ("deployed", "verified", "verified"),
    "mastra": ("deployed", "verified", "verified"),
    "responsecx": (*["deployed"] * 19, "verified"),
    **dict.fromkeys(LOCAL, ("checkout",)),
}


@dataclass
class Scenario:
    """The defaults are a pull request whose agent passes, with nothing going wrong."""

    platform: str
    seed: int = 0
    delivery: str = "deployed"
    """How the text reaches the platform."""
    place: str = "pull request"
    """Or `push` to the base branch, or a change in `another CI`."""
    private: bool = True
    base: str = "PPP"
    change: str = "PPP"
    """For each case under that text: P passes, F fails, f fails every fifth run, and E ends in an error."""
    other: str = "P"
    """How all cases turn out under any other text."""
    drifted: bool = False
    """Whether the cases that fail on the base passed when the history was made."""
    dead_base: bool = False
    """Whether every case fails in fresh runs of the base, as when it lacks a build."""
    bad_minute: tuple = ()
    """The cases that fail in one run, whatever its text."""
    bad_minute_in: str = "the first run"
    outages: str = ""
    """`?` or `-` for each case that gets no grade, and else a space."""
    outages_in: str = "every run"
    edited: bool = True
    """Whether the commit changes the text."""
    new_file: bool = False
    stale: bool = False
    """Whether the base's text is still deployed, though the gate cannot send the change's."""
    earlier_run: str | None = None
    """The text of the run that `run-id` names."""
    history_runs: int = 0
    keeps_history: bool = False
    history_branch: bool = False
    """Whether the history is kept on a branch, and not in artifacts."""
    threshold: int = 100
    max_regressions: int | None = None
    confirm_runs: int = 8
    baseline_runs: int = 1
    paths: bool = False
    touched: str = "docs/faq.md"
    fail_fast: bool = False
    timeout: int = 900
    quirks: bool = False
    """Whether the platform may show faults of its own."""
    faults: int = 0
    """How many faults stand between the gate and the platform."""
    forge_fault: bool = False

    @property
    def is_local(self):
        return self.delivery == "checkout"

    @property
    def of_files(self):
        return self.delivery not in ("deployed", "checkout")

    @property
    def chooses_text(self):
        return self.delivery in (*SENT, "staged", "checkout")

    @property
    def can_run_base(self):
        return self.chooses_text and self.max_regressions is not None and not self.earlier_run

    @property
    def text(self):
        return CHANGE if self.edited else BASE

    @property
    def may_skip(self):
        file_changed = self.delivery != "deployed" and (self.edited or self.new_file)
        return self.paths and self.place == "pull request" and not file_changed and self.touched.startswith("docs/")

    def outcomes(self, text):
        return {BASE: self.base, CHANGE: self.change}.get(text, self.other * len(self.base))


def draw(seed):
    generator = random.Random(seed)
    platform = generator.choice(PLATFORMS)
    scenario = Scenario(platform, seed, generator.choice(_DELIVERIES[platform]))
    for step in (_draw_agent, _draw_commit, _draw_settings, _draw_trouble):
        step(scenario, generator)
    return scenario


def _draw_agent(scenario, generator):
    size = generator.choice([0, 1, *[3, 6, 10] * 5, 19, 20, 20, 23])
    weights = generator.choice([(1, 0, 0, 0), (3, 1, 0, 0), (9, 0, 1, 0), (2, 0, 1, 0), (12, 6, 1, 1)])
    base = generator.choices("PfFE", weights, k=size)
    change = list(base)
    for index in generator.sample(range(size), min(size, generator.choice([0, 0, 1, 1, 1, 2, 8]))):
        change[index] = generator.choice("FFFE") if base[index] in "Pf" else "P"
    scenario.base, scenario.change, scenario.other = "".join(base), "".join(change), generator.choice("PF")
    if size and generator.random() < 0.3:
        scenario.bad_minute = tuple(generator.sample(range(size), generator.choice([1, math.ceil(size / 4)])))
        scenario.bad_minute_in = generator.choice([*["the first run"] * 2, "the history", "a run of the base"])


def _draw_commit(scenario, generator):
    scenario.place = generator.choices(["pull request", "push", "another CI"], (3, 1, 1))[0]
    scenario.private = generator.random() < 0.5
    scenario.edited = generator.random() < 0.85
    scenario.new_file = scenario.of_files and scenario.place != "another CI" and generator.random() < 0.12
    scenario.stale = scenario.delivery == "verified" and generator.random() < 0.15
    scenario.touched = generator.choice(["docs/faq.md", "docs/faq.md", "agent/tools.py"])
    if scenario.platform not in ("responsecx", *LOCAL) and scenario.base and generator.random() < 0.12:
        scenario.earlier_run = generator.choice([BASE, scenario.text])


def _draw_settings(scenario, generator):
    scenario.paths = scenario.place != "another CI" and generator.random() < 0.25
    scenario.timeout = generator.choice([10, 150, 150, *[900] * 7])
    scenario.fail_fast = scenario.platform not in ("responsecx", "command") and generator.random() < 0.15
    scenario.threshold = generator.choice([50, 80, 90, 95, 100])
    if generator.random() < 0.35:
        return
    scenario.threshold = generator.choice([0, 0, 0, 50])
    scenario.max_regressions = generator.choice([0, 0, 0, 1])
    scenario.confirm_runs = generator.choice([0, 1, 2, 2, 8, 8, 8, 8])
    scenario.history_runs = generator.choice([0, 0, 1, 5] if scenario.chooses_text else [0, 1, 5, 5])
    scenario.keeps_history = bool(scenario.history_runs) or not scenario.can_run_base or generator.random() < 0.3
    scenario.history_branch = scenario.keeps_history and scenario.place != "another CI" and generator.random() < 0.5
    if scenario.keeps_history and not scenario.earlier_run:
        scenario.baseline_runs = generator.choice([1, 1, 3])


def _draw_trouble(scenario, generator):
    if generator.random() < 0.35:
        weights = generator.choice([(12, 1, 1), (4, 1, 0), (1, 2, 1)])
        scenario.outages = "".join(generator.choices(" ?-", weights, k=len(scenario.base)))
        scenario.outages_in = generator.choice(["every run", "the first run", "further runs"])
    scenario.quirks = generator.random() < 0.7
    scenario.faults = generator.choice([0, 0, 0, 1, 1, 2, 3])
    scenario.forge_fault = scenario.place != "another CI" and generator.random() < (
        0.5 if scenario.history_branch else 0.2
    )
    # Only a run of the base can tell drift from a break, and the base branch answers for both.
    # An unchanged file leaves no base to run.
    has_base = scenario.can_run_base and (scenario.edited or scenario.is_local)
    if has_base and scenario.place != "push" and not scenario.forge_fault:
        scenario.drifted = generator.random() < 0.5
        scenario.dead_base = scenario.edited and not scenario.drifted and generator.random() < 0.25
