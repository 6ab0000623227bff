"""Case names, keys and path globs."""

from dataclasses import replace

import pytest

from gate.history.model import keys_of, name_in, outcomes_of
from gate.model.run import Run
from gate.rules.difference import Difference, difference
from gate.rules.matching import included, matcher, patterns
from tests.rules.making import case, run


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("Refund", " REFUND\n", True),
        ("refund", "refunds", False),
        ("re*", "Refund", True),
        ("re?und", "Refund", True),
        ("re*", "a refund", False),
        ("[billing]*", "[Billing] refund", True),
        ("[billing]*", "b", False),
        ("CAFE\u0301", "Caf\u00e9", True),
    ],
)
def test_a_pattern_matches_a_name_or_a_key(pattern, name, matches):
    for each in (replace(case("id"), name=name), replace(case("id"), key=name)):
        assert matcher(("other*", pattern)).matches(each) is matches
        assert matcher((pattern, "other*")).unmatched([each]) == (["other*"] if matches else [pattern, "other*"])


def test_no_pattern_matches_nothing():
    assert not matcher(()).matches(case("a"))
    assert not matcher(("b",)).matches(case("a"))


def test_cases_of_one_name_are_numbered_best_outcome_first():
    cases = (case("a", "F"), case("a", "P"), case(" b\n"), case("a", "?"))
    assert keys_of(cases) == ["a\t3", "a", "b", "a\t2"]
    assert outcomes_of(Run(4, cases)) == {"a": "P", "a\t2": "?", "a\t3": "F", "b": "P"}
    assert name_in("a b\t2") == "a b"


def test_a_difference_names_what_moved():
    previous = replace(run("PFPP-?", url="u"), total=5)
    assert difference(previous, run("FPP-?F", total=5)) == Difference("u", 3, 5, ("a",), ("b",), ("e",), ("d",))


def test_a_missing_result_is_neither_added_nor_removed():
    found = difference(run("P-"), run("-P"))
    assert (found.added, found.removed) == ((), ())


@pytest.mark.parametrize(
    ("glob", "matched", "unmatched"),
    [
        ("*.md", "a.md", "docs/a.md"),
        ("*.md", ".md", "aXmd"),
        ("docs/*", "docs/a", "docs/a/b"),
        ("docs/**", "docs/a/b\nc", "doc/a"),
        ("**/a.md", "a.md", "xa.md"),
        ("**/a.md", "x/y/a.md", "x/b.md"),
        ("docs", "docs/a/b", "docsy"),
        ("./docs/", "docs/a", "x/docs/a"),
        ("/docs", "docs", "Docs"),
        ("a.jsx?", "a.js", "a.jsxxx"),
        ("v[0-9]+", "v12", "v"),
        ("a\\+", "a+", "aa"),
        ("a[", "a[", "a"),
    ],
)
def test_globs_match_as_githubs_do(glob, matched, unmatched):
    assert included([glob], [unmatched, matched]) == [matched]


def test_the_last_glob_that_matches_decides():
    globs = patterns("**\n!docs\ndocs/prompt.md")
    assert included(globs, ["a", "docs/a", "docs/prompt.md"]) == ["a", "docs/prompt.md"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("*.{md}", "would match nothing"),
        ("a,b", "would match nothing"),
        ("docs\\a", "would match nothing"),
        ("!a\n!b", "^every glob excludes"),
    ],
)
def test_globs_that_would_skip_every_run_are_refused(text, said):
    with pytest.raises(ValueError, match=said):
        patterns(text)


def test_escaped_commas_and_braces_and_an_empty_setting_are_allowed():
    assert patterns("a\\,b\\{c") == ("a\\,b\\{c",)
    assert patterns("") == ()
