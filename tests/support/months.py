"""Random months of a repository's life, checked against a model: `python -m tests.support.months MONTHS`.

In the model a case breaks or is mended on main only with a push whose job runs, since nothing else could tell the gate.
"""

import json
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

from gate.history.format import parse_history
from gate.history.model import KEPT_RUNS, Extent
from gate.platforms import LOCAL
from gate.simulator.agent import Agent, Exchange
from tests.support.campaign import start_worker, virtual_world
from tests.support.campaign.runner import PROMPT, SUITE
from tests.support.github import Submodule, Symlink
from tests.support.repository import HISTORY_BRANCH, GitRepository, Repository
from tests.support.world import AGENT, cases

SIZE = 8
DAYS = 30
BASELINE_RUNS = 10
_FLAKY_CASE, _FLAKY_PERIOD = SIZE - 1, 10


@dataclass(frozen=True)
class Setup:
    platform: str
    tests: str
    """What the gate tests: the `deployed` agent, a prompt `file` that it sends, or the `checkout`."""
    store: str | None
    flaky: bool = False
    """Whether one case fails every tenth run."""


SETUPS = [
    *(
        Setup(platform, "deployed", store)
        for platform in ("chatvia", "elevenlabs")
        for store in ("artifacts", "branch")
    ),
    *(Setup(platform, "file", store) for platform in ("elevenlabs", "vapi") for store in (None, "artifacts", "branch")),
    Setup("pytest", "checkout", None),
    Setup("promptfoo", "checkout", "branch"),
]


@dataclass(frozen=True)
class State:
    """What a commit holds."""

    broken: frozenset = frozenset()
    """The cases that its prompt fails."""
    erring: frozenset = frozenset()
    """The cases that its prompt ends in an error."""
    wording: int = 0
    layout: str = "plain"
    """Or the prompt's folder is a `link` or a `submodule`."""
    variant: int | None = None
    """If set, the link or the config leads to another prompt in the repository, which also fails this case."""
    suite: tuple = tuple((number, f"Case {number}") for number in range(SIZE))
    """Each case's number, which stands for its content, and its name."""
    quarantine: str | None = None
    title: str = "Support"
    second_suite: bool = False

    def prompt(self, variant=None):
        broken = self.broken if variant is None else self.broken | {variant}
        return json.dumps({"broken": sorted(broken), "erring": sorted(self.erring), "wording": self.wording})

    def name_of(self, case):
        return dict(self.suite)[case]

    def breaking(self, case):
        return replace(self, broken=self.broken | {case})

    def renaming(self, case):
        return replace(self, suite=tuple((each, f"{name}b" if each == case else name) for each, name in self.suite))


class Month:
    def __init__(self, world, setup, generator):
        self.world, self.setup, self.generator = world, setup, generator
        self.github = world.github
        inputs = {"config": "evals.yml", "agent_id": None}
        if setup.store:
            inputs["baseline_runs"] = BASELINE_RUNS
        if setup.store != "artifacts":
            inputs |= {"history_file": None, "history_branch": setup.store and HISTORY_BRANCH}
        self.repository = (GitRepository if setup.tests == "checkout" else Repository)(world, **inputs)
        if setup.platform == "chatvia":
            world.simulator.agents["sales"] = Agent(cases("P"))
        if setup.tests == "checkout":
            world.simulator.read_suite = lambda text: self._cases(json.loads(text), lambda number: "pass")
        world.agent.behaviour = self._behaviour
        self.main = State()
        self.jobs, self.submodules = [], {}
        self.red_commits = {}
        """The case that each of them broke."""
        self.paid = []
        """Main's runs of the whole suite since the artifacts last expired."""
        self.harms, self.events, self._event = [], Counter(), "first push"
        self._suite, self._calls = self.main.suite, 0
        self._trouble = {}
        """The result that some cases have whatever the prompt, and `_trouble_ends` is the first run without."""
        self._trouble_ends = 0

    def play(self, days=None):
        """`days` names the events. Without it they are drawn."""
        events = {
            self.push: 3,
            self.overlap: 2,
            self.run_again: 2,
            self.innocent_pull_request: 4,
            self.guilty_pull_request: 5,
            self.break_hidden_by_a_suite_edit: 3,
            self.merge_queue: 2,
            self.break_main: 2,
            self.mend_main: 2,
            self.rename: 1,
            self.bad_minute: 1,
            self.outage: 1,
            self.bad_hour: 0.5,
            self.expire: 0.5 if self.setup.store == "artifacts" else 0,
            self.move_history: 0.3 if self.setup.store == "artifacts" else 0,
            self.stale_merge: 1 if self.runs_base else 0,
            self.move_prompt: 2 if self.runs_base else 0,
            self.pull_request_behind_main: 1 if self.runs_base else 0,
            self.break_beside_the_prompt: 1 if self.setup.tests == "file" and self.setup.store else 0,
        }
        self.github.commit(self._edit(self.main), branch="main")
        self.push()
        drawn = self.generator.choices(list(events), list(events.values()), k=DAYS)
        for name in days or [event.__name__ for event in drawn]:
            self.events[name] += 1
            self._event = name
            getattr(self, name)()

    @property
    def runs_base(self):
        return self.setup.tests != "deployed"

    @property
    def main_is_guarded(self):
        """Main's own job goes by its history if it keeps one, and else runs the commit before."""
        return bool(self.paid) or not self.setup.store

    def push(self, upload=True):
        self._deploy(self.main)
        return self._ran_on_main(self.repository.push(self._edit(self.main), upload=upload), whole=upload)

    def overlap(self):
        if self.setup.store == "branch":
            self._lose_a_race()
            return
        jobs = [self.push(upload=False), self.push(upload=False)]
        for job in self.generator.sample(jobs, 2):
            self.repository.upload(job)

    def run_again(self):
        """An old job has its commit's files. A deployed agent is today's."""
        job = self.generator.choice(self.jobs)
        self._deploy(self.main)
        self._ran_on_main(self.repository.run(job))
        self._harm_if(job.sha in self.red_commits and job.ran.code == 0, "a commit that broke main turned green")

    def innocent_pull_request(self):
        reworded = replace(self.main, wording=self.main.wording + 1)
        edits = [self.main, reworded, reworded]
        if self.setup.tests == "checkout":
            added = replace(self.main, suite=(*self.main.suite, (SIZE, "A new case")))
            edits += [added, self.main.renaming(self.generator.randrange(SIZE))]
        job = self._pull_request(self.generator.choice(edits))
        self._expect_green(job)
        paid_again = len(self._own(job.runs)) > 1 and not self.runs_base and not self.setup.flaky
        self._harm_if(paid_again, "a pull request paid for main's break")

    def guilty_pull_request(self):
        self._expect_red(self._pull_request(self._guilty()))

    def break_hidden_by_a_suite_edit(self):
        """Only an edit that the report shows above the fold may turn a break green."""
        case = self._sound_case()
        state, name = self.main.breaking(case), self.main.name_of(case)
        edits = ["quarantine", "rename"]
        if self.setup.tests == "checkout" or self.paid:
            edits.append("remove")
        if self.setup.tests == "checkout":
            edits.append("add")
        edit = self.generator.choice(edits)
        self._event += f" ({edit})"
        # Chatvia's results hold nothing by which a renamed case could be known again.
        if edit == "rename" and self.setup.platform != "chatvia":
            self._expect_red(self._pull_request(state.renaming(case)))
        elif edit == "add":
            added = replace(self.main.breaking(SIZE), suite=(*state.suite, (SIZE, "A new case")))
            self._expect_red(self._pull_request(added))
        else:
            removed = replace(state, suite=tuple(each for each in state.suite if each[0] != case))
            states = {"remove": removed, "rename": state.renaming(case), "quarantine": replace(state, quarantine=name)}
            job = self._pull_request(states[edit])
            above_the_fold = job.ran.summary.partition("<details")[0]
            self._harm_if(job.ran.code == 0 and name not in above_the_fold, "green with an unseen edit of the suite")

    def break_beside_the_prompt(self):
        """The change's tool is deployed, so the base's prompt fails too."""
        if self.paid:
            self._cause_trouble({self._sound_case(): "fail"})
            state = self.generator.choice([self.main, replace(self.main, wording=self.main.wording + 1)])
            self._expect_red(self._pull_request(state, {"src/tools.py": "Broken."}))
            self._cause_trouble({})

    def merge_queue(self):
        """Only the last entry's job runs, and that entry touches nothing but the README."""
        guilty = self.generator.random() < 0.7
        ahead = self._guilty() if guilty else replace(self.main, wording=self.main.wording + 1)
        self._deploy(ahead)
        job = self.repository.merge_queue(self._edit(ahead), {"README.md": "Edited."})
        (self._expect_red if guilty else self._expect_green)(job)

    def pull_request_behind_main(self):
        """Main mends a case after the pull request's test merge was made."""
        behind, commit = replace(self.main, wording=self.main.wording + 1), self.github.branches["main"]
        edit = self._edit(behind)
        self.mend_main()
        self._deploy(behind)
        self._expect_green(self.repository.pull_request(edit, merged_with=commit))

    def stale_merge(self):
        """The test merge holds the pull request's harmless first push, and the event names its harmful second."""
        first = replace(self.main, wording=self.main.wording + 1)
        self._deploy(first)
        self._expect_red(self.repository.pull_request(self._edit(first), pushed_since=self._edit(self._guilty())))

    def break_main(self):
        if len(self.main.broken) < SIZE // 2:
            guarded, case = self.main_is_guarded, self._sound_case()
            self.main = self.main.breaking(case)
            job = self.push()
            self._harm_if(guarded and job.ran.code == 0, "green with a break")
            if job.reason == "regressions":
                self.red_commits[job.sha] = case

    def mend_main(self):
        if self.main.broken:
            mended = self.generator.choice(sorted(self.main.broken))
            self.main = replace(self.main, broken=self.main.broken - {mended})
            if not self.runs_base:
                self.red_commits = {sha: case for sha, case in self.red_commits.items() if case != mended}
            self._harm_if(self.push().ran.code, "main is red for a fix")

    def move_prompt(self):
        layouts = ["plain", "link", *(["submodule"] if self.setup.tests == "file" else [])]
        moved = replace(self.main, layout=self.generator.choice(layouts))
        self._expect_green(self._pull_request(moved))
        self.main = moved
        self.push()

    def rename(self):
        if self.setup.platform == "chatvia" and self.generator.random() < 0.4:
            self.main = replace(self.main, second_suite=not self.main.second_suite)
        else:
            title = self.generator.choice([self.main.title.swapcase(), "Support", "Help desk", "Care"])
            self.main = replace(self.main, title=title)
        self.push()

    def bad_minute(self):
        """A quarter of the cases fail in one run, on main or on a pull request."""
        self._cause_trouble(dict.fromkeys(self.generator.sample(range(SIZE - 1), SIZE // 4), "fail"), runs=1)
        reworded = replace(self.main, wording=self.main.wording + 1)
        self._expect_green(self.push() if self.generator.random() < 0.5 else self._pull_request(reworded))

    def outage(self):
        self._cause_trouble(dict.fromkeys(range(SIZE), "outage"))
        self._deploy(self.main)
        job = self.repository.push(self._edit(self.main))
        self._harm_if(job.ran.code == 0 and self.paid, "green with a break")
        self._cause_trouble({})

    def bad_hour(self):
        """Every case fails throughout one job on main, which is run again later."""
        if not self.paid:
            return
        self._cause_trouble(dict.fromkeys(range(SIZE), "fail"))
        job = self.push()
        self._cause_trouble({})
        if self.runs_base:
            self._expect_red(self._pull_request(self._guilty()))
        self._ran_on_main(self.repository.run(job))
        self._harm_if(job.ran.code, "a commit stayed red after an outage")
        self._harm_if(len(self._own(self.push().runs)) >= BASELINE_RUNS, "the history was bought anew")

    def move_history(self):
        """From artifacts to the branch, which takes them over."""
        self.setup = replace(self.setup, store="branch")
        self.repository.inputs |= {"history_file": None, "history_branch": HISTORY_BRANCH}
        had_enough = len(self.paid) >= BASELINE_RUNS
        bought = len(self._own(self.push().runs))
        self._harm_if(had_enough and bought >= BASELINE_RUNS, "the history was bought anew")

    def expire(self):
        for artifact in self.github.artifacts:
            artifact["listed"]["expired"] = True
        if self.setup.store == "artifacts":
            self.paid, self.red_commits = [], {}

    def _harm_if(self, condition, harm):
        if condition:
            self.harms.append(f"day {self.events.total()}, {self._event}: {harm}")

    def _expect_red(self, job):
        self._harm_if(job.ran.code == 0, "green with a break")

    def _expect_green(self, job):
        can_tell = self.paid or self.runs_base
        self._harm_if(job.ran.outputs["verdict"] == "fail" or (can_tell and job.ran.code), "a harmless change is red")

    def _guilty(self):
        case = self.generator.choice(sorted(set(range(SIZE)) - self.main.broken))
        states = [self.main.breaking(case), replace(self.main, erring=frozenset({case}))]
        if self.main.layout == "link" or self.setup.tests == "file":
            states += [replace(self.main, variant=case)] * 2
        return self.generator.choice(states)

    def _sound_case(self):
        return self.generator.choice(sorted(set(range(SIZE)) - self.main.broken - {_FLAKY_CASE}))

    def _pull_request(self, state, other_files=()):
        self._deploy(state)
        stacked = self.generator.random() < 0.3
        if stacked:
            self.github.commit(branch="below", parents=[self.github.branches["main"]])
        files = self._edit(state) | {"README.md": "Edited."} | dict(other_files)
        return self.repository.pull_request(files, base="below" if stacked else "main")

    def _lose_a_race(self):
        """The second job starts before the first has saved, and the first saves just before the second does."""
        branches = self.github.branches
        before = branches[HISTORY_BRANCH]
        self.push()
        winner, branches[HISTORY_BRANCH] = branches[HISTORY_BRANCH], before

        def save_first(request, app):
            branches[HISTORY_BRANCH] = winner
            return app(request)

        self.world.github_front.fault("PATCH .*/git/refs/", save_first, times=1)
        self.push()

    def _ran_on_main(self, job, whole=True):
        """`whole` is false where another job's runs may not be uploaded yet."""
        self.jobs.append(job)
        if not self.setup.store:
            return job
        runs = self._own(job.runs)
        if self.setup.platform != "chatvia":
            # Further runs are of chosen cases, even where those are all the cases.
            runs = runs[: 1 if self.paid else BASELINE_RUNS]
        self.paid += runs
        stored = job.history or self.repository.history_branch["history.json"]
        [history] = [each for each in parse_history(stored.encode())[0] if len(each.cases) >= SIZE]
        ids = [run.id for run in history.runs if run.id]
        self._harm_if(len(set(ids)) < len(ids), "a run was counted twice")
        kept = [run.id for run in history.runs if run.extent is Extent.WHOLE]
        lost = len(kept) < min(KEPT_RUNS, len(self.paid))
        if not self.runs_base:
            # The runs of one job start together, so the oldest job may have lost any of its own.
            lost |= not {run.id for run in self.paid[-15:]} <= set(kept)
        self._harm_if(whole and lost, "a run was lost")
        # Only what the history still holds can be remembered.
        held = {run.commit for run in history.runs}
        self.red_commits = {sha: case for sha, case in self.red_commits.items() if sha in held}
        return job

    def _own(self, runs):
        return [run for run in runs if run.agent_id == AGENT]

    def _cause_trouble(self, results, runs=10**6):
        self._trouble, self._trouble_ends = results, len(self._own(self.world.simulator.runs)) + runs

    def _deploy(self, state):
        """On a hosted platform the cases are not in the repository, so both sides have the same."""
        self._suite = state.suite
        self.world.agent.cases = self._cases(state.suite, lambda number: "pass")
        self.world.agent.instructions = self.main.prompt() if self.runs_base else state.prompt(state.variant)

    def _behaviour(self, text):
        prompt, _, suite = text.partition("\n")
        said = json.loads(prompt)
        self._calls += 1
        in_trouble = len(self._own(self.world.simulator.runs)) < self._trouble_ends

        def result(number):
            if in_trouble and number in self._trouble:
                return self._trouble[number]
            unlucky = self.setup.flaky and number == _FLAKY_CASE and self._calls % _FLAKY_PERIOD == 0
            if number in said["broken"] or unlucky:
                return "fail"
            return "outage" if number in said["erring"] else "pass"

        return self._cases(json.loads(suite) if suite else self._suite, result)

    def _cases(self, suite, result):
        return [Exchange(name, result(number), question=f"Question {number}?") for number, name in suite]

    def _edit(self, state):
        """What turns main's files into the state's."""
        return dict.fromkeys(self.github.files.get(self.github.branches["main"], ())) | self._files(state)

    def _files(self, state):
        folder, _, name = PROMPT.partition("/")
        path, prompt = PROMPT, state.prompt()
        files = {f"prompts/{each}/{name}": state.prompt(each) for each in (None, *range(SIZE))}
        if state.layout == "link":
            files[folder] = Symlink(f"prompts/{state.variant}")
        elif state.layout == "submodule":
            if prompt not in self.submodules:
                self.submodules[prompt] = self.github.commit({name: prompt}, parents=[])
            files[folder] = Submodule(self.submodules[prompt])
        else:
            files[PROMPT] = prompt
        if state.variant is not None and state.layout != "link":
            path = f"prompts/{state.variant}/{name}"
        if self.setup.tests == "checkout":
            files[SUITE] = json.dumps(state.suite)
        return files | {"evals.yml": self._config(state, path)}

    def _config(self, state, path):
        suite = {"name": state.title, "paths": [PROMPT, "src/**", "evals/**"]}
        if self.setup.platform not in LOCAL:
            suite["agent-id"] = AGENT
        if self.setup.tests == "file":
            suite["instructions-file"] = path
        if state.quarantine:
            suite["quarantine"] = [state.quarantine]
        second = [{"name": "Sales", "agent-id": "sales", "baseline-runs": 1}] if state.second_suite else []
        return json.dumps({"suites": [suite, *second]})


def month(seed, setup=None, days=None):
    """The harms of one seeded month, and how often each event came."""
    generator = random.Random(seed)
    setup = setup or replace(SETUPS[seed % len(SETUPS)], flaky=generator.random() < 0.5)
    with virtual_world(setup.platform) as world:
        played = Month(world, setup, generator)
        played.play(days)
    return played.harms, played.events


def main(months):
    with ProcessPoolExecutor(initializer=start_worker) as pool:
        results = list(pool.map(month, range(months)))
    print(f"{months} months:", dict(sum((events for _, events in results), Counter())))
    harmed = {seed: harms for seed, (harms, _) in enumerate(results) if harms}
    print("harms by seed:", harmed or "none")
    return bool(harmed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
