"""`paths`."""

import pytest

from gate.simulator.agent import Agent, error
from tests.support.github import REPOSITORY, Submodule, Symlink
from tests.support.repository import Repository
from tests.support.world import AGENT, cases

SKIPPED = (0, "skipped", "paths-unchanged")


@pytest.fixture
def repository(virtual):
    return Repository(virtual("F"), history_file=None, max_regressions=None, min_pass_rate=90, paths="agent/**")


def test_a_change_outside_the_paths_needs_no_key_and_satisfies_the_check(repository):
    job = repository.pull_request({"docs/a.md": "A"}, api_key="", status_context="evals", junit_report="r.xml")
    world = repository.world
    assert (job.ran.outcome, world.front.requests, world.github.comments) == (SKIPPED, [], [])
    assert [status["state"] for status in world.github.statuses] == ["success"]


def test_a_change_inside_them_still_needs_the_key(repository):
    assert repository.pull_request({"agent/a.md": "A"}, api_key="").reason == "bad-settings"


def test_wrong_settings_are_never_skipped(repository):
    assert repository.pull_request({"docs/a.md": "A"}, min_pass_rate="0.9").reason == "bad-settings"


def test_an_earlier_comment_is_updated(repository):
    assert repository.pull_request({"agent/a.md": "A"}).ran.code == 1
    assert repository.pull_request({"docs/a.md": "A"}).ran.outcome == SKIPPED
    assert "skipped" in repository.world.comment and "❌" not in repository.world.comment


@pytest.mark.parametrize(("setting", "content"), [("instructions_file", "Be kind."), ("config", "name: Support")])
def test_the_named_files_always_count(repository, setting, content):
    repository.github.commit({"elsewhere/named": content}, branch="main")
    inputs = {setting: "./elsewhere/named"}
    assert repository.pull_request({"docs/a.md": "A"}, **inputs).ran.outcome == SKIPPED
    assert repository.pull_request({"elsewhere/named": content + "\n"}, **inputs).ran.code != 0


@pytest.mark.parametrize("rename", [("agent/a.md", "docs/a.md"), ("docs/a.md", "agent/a.md")])
def test_a_rename_counts_under_both_names(repository, rename):
    repository.github.changed[7] = [rename]
    assert repository.pull_request().ran.code == 1


@pytest.mark.parametrize(("files", "code"), [(2999, 0), (3000, 1)])
def test_a_list_that_may_be_cut_short_runs(repository, files, code):
    repository.github.changed[7] = [f"docs/{number}.md" for number in range(files)]
    assert repository.pull_request().ran.code == code


def test_a_list_that_is_unavailable_runs(repository):
    repository.world.github_front.fault("/files", error(403, "Resource not accessible by integration"))
    job = repository.pull_request({"docs/a.md": "A"})
    assert job.ran.code == 1 and "skips nothing" in job.ran.log


def test_pushes_and_releases_always_run(repository):
    assert repository.push({"docs/a.md": "A"}).ran.code == 1
    assert repository.start("release", ref="refs/tags/v1").ran.code == 1


def test_each_suite_of_a_config_has_its_own(repository):
    repository.world.simulator.agents["sales"] = Agent(cases("P"))
    config = f"suites:\n- {{agent-id: {AGENT}, paths: [support/**]}}\n- {{agent-id: sales, paths: [sales/**]}}"
    repository.github.commit({"evals.yml": config}, branch="main")
    inputs = {"config": "evals.yml", "agent_id": None, "paths": None}
    job = repository.pull_request({"sales/a.md": "A"}, **inputs)
    assert (job.ran.outcome[:2], [run.agent_id for run in job.runs]) == ((0, "pass"), ["sales"])
    assert "1 of 2 suites passed, 1 skipped" in job.ran.summary
    assert repository.pull_request({"docs/a.md": "A"}, **inputs).ran.outcome == SKIPPED


def test_outside_actions_the_flag_is_refused(virtual):
    ran = virtual().cli(paths="agent/**")
    assert ran.code == 2 and "base-ref" in ran.log


def reason(repository, change, main=(), **inputs):
    repository.github.commit(main, branch="main")
    return repository.pull_request(change, **inputs).reason


RAN, SKIP = "below-threshold", "paths-unchanged"


@pytest.mark.parametrize(
    "glob",
    [
        "*.@(md|json)",
        "agent/!(docs)/**",
        "agent/** # the prompts",
        "agent/** #prompts",
        "agent/** tools/**",
        "agent/[!_]*",
        "^agent/.*$",
        "../agent/**",
        "agent//*.md",
        "'agent/**",
        "agent/\u200b**",
        "**\n! docs",
    ],
)
def test_a_glob_that_would_be_misread_is_refused(repository, glob):
    assert reason(repository, {"agent/a.md": "A"}, paths=glob) == "bad-settings"


@pytest.mark.parametrize(
    ("glob", "file"),
    [
        ("src/routes/+server.ts", "src/routes/+server.ts"),
        ("**/+server.ts", "src/+server.ts"),
        ("+page.ts", "+page.ts"),
        ("c++/**", "c++/a.cc"),
        ("app/[id]/*.tsx?", "app/[id]/route.ts"),
        ("app/(chat)/[...slug]/[user-id]", "app/(chat)/[...slug]/[user-id]/a.ts"),
        ("app/[[...all]]/**", "app/[[...all]]/a.ts"),
        ("what?.md", "what?.md"),
        ("prompt-?.md", "prompt-2.md"),
        ("my prompts/caf\u00e9.md", "my prompts/cafe\u0301.md"),
        ("\ufeffagent/**", "agent/a.md"),
        ("./", "a.md"),
    ],
)
def test_a_name_always_matches_itself(repository, glob, file):
    assert reason(repository, {file: "A"}, paths=glob) == RAN


@pytest.mark.parametrize("glob", ["agent/**", "code/agent/**"])
def test_globs_count_from_the_repository_or_from_the_workspace(repository, glob):
    (repository.world.workspace / "code/.git").mkdir(parents=True)
    assert [reason(repository, {file: "A"}, paths=glob) for file in ("agent/a.md", "docs/a.md")] == [RAN, SKIP]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("vendor/agent/prompts/**", RAN), ("**/*.md", RAN), ("*/*/a.md", RAN), ("vendor/other/**", SKIP), ("*.md", SKIP)],
)
def test_a_bumped_submodule_may_have_changed_any_file_in_it(repository, glob, expected):
    old, new = (Submodule(repository.github.commit(parents=[])) for _ in range(2))
    assert reason(repository, {"vendor/agent": new}, {"vendor/agent": old}, paths=glob) == expected


@pytest.mark.parametrize(
    ("link", "target", "change", "expected"),
    [
        ("agent/a.md", "../shared/a.md", {"shared/a.md": "B"}, RAN),
        ("agent/a.md", "../shared/a.md", {"shared/b.md": "B"}, SKIP),
        ("agent", "shared", {"shared/deep/b.md": "B"}, RAN),
        ("agent", "shared", {"shared/b.png": "B"}, SKIP),
        ("agent", "shared", {"agent": Symlink("other")}, RAN),
        ("agent/lib", "../shared", {"agent/lib": None}, RAN),
        ("agent/top", "..", {"b.md": "B"}, RAN),
        ("loop", "loop", {"b.md": "B"}, SKIP),
    ],
)
def test_a_file_counts_under_every_name_that_a_link_gives_it(repository, link, target, change, expected):
    main = {"shared/a.md": "A", link: Symlink(target)}
    assert reason(repository, change, main, paths="agent/**/*.md") == expected


def test_links_that_cannot_be_listed_run(repository):
    repository.world.github_front.edit("/git/trees", lambda reply: reply.update(truncated=True))
    assert reason(repository, {"docs/a.md": "A"}) == RAN


OWN, OTHER = ".github/workflows/evals.yml", ".github/workflows/lint.yml"


@pytest.mark.parametrize(
    ("own_text", "changed", "expected"),
    [
        ("jobs: {}", OWN, RAN),
        ("jobs: {}", OTHER, SKIP),
        (f"jobs: {{evals: {{uses: ./{OTHER}}}}}", OTHER, RAN),
        ("steps: [{uses: ./ci/evals}]", "ci/evals/action.yml", RAN),
        (None, OTHER, RAN),
    ],
)
def test_an_edit_of_what_defines_the_job_runs(repository, own_text, changed, expected):
    if own_text:
        repository.world.env["GITHUB_WORKFLOW_REF"] = f"{REPOSITORY}/{OWN}@refs/pull/7/merge"
    assert reason(repository, {changed: "edited: true"}, {OWN: own_text}) == expected
