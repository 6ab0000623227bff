"""The real pytest, under the gate's plugin."""

import pytest

pytestmark = pytest.mark.slow

CALLED = """
    import os

    def called(name):
        with open(os.environ["CALLS"], "a") as calls:
            calls.write(name + "\\n")
        with open(os.environ["CALLS"]) as calls:
            return calls.read().splitlines().count(name)
"""
EVERY_KIND = """
    import asyncio, unittest, pytest
    from called import called

    @pytest.fixture
    def no_key():
        raise KeyError("OPENAI_API_KEY")

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError

    def test_passes(record_property):
        record_property("question", "Can I return it?")
        record_property("answer", "Within 30 days.")
        record_property("tokens", 42)

    def test_fails():
        assert "14 days" == "30 days"

    def test_raises():
        raise ConnectionError("HTTP 500")

    def test_setup(no_key): pass
    def test_teardown(bad_teardown): pass
    def test_fails_then_teardown(bad_teardown): assert False

    @pytest.mark.skipif(True, reason="no key")
    def test_skipped_if(): pass

    @pytest.mark.skip
    def test_switched_off(): pass

    @pytest.mark.xfail
    def test_known_bad(): assert False

    @pytest.mark.flaky(reruns=3)
    def test_retried(): assert called("retried") > 1

    def test_subtests(subtests):
        for number in (1, 2, 3):
            with subtests.test():
                assert number != 2

    @pytest.mark.asyncio
    async def test_async():
        await asyncio.sleep(0)
        assert False

    class Old(unittest.TestCase):
        def test_unit_passes(self): pass
        def test_unit_fails(self): self.assertEqual(1, 2)
        def test_unit_raises(self): raise ValueError
        def test_unit_subtest(self):
            with self.subTest():
                self.fail()
"""


@pytest.mark.parametrize("command", ["pytest -x --reruns 2", "pytest -n 2"])
def test_an_assertion_fails_a_case_and_another_exception_leaves_it_ungraded(full_pytest, command):
    skipped_module = "import pytest; pytest.importorskip('no_such_sdk')"
    full_pytest.write({"test_kinds.py": EVERY_KIND, "called.py": CALLED, "test_sdk.py": skipped_module})
    gated = full_pytest.gate(command=command)
    assert gated.grades == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_raises": "error",
        "test_setup": "error",
        "test_teardown": "error",
        "test_fails_then_teardown": "failed",
        "test_skipped_if": "skipped",
        "test_retried": "failed",
        "test_subtests": "failed",
        "test_async": "failed",
        "test_unit_passes": "passed",
        "test_unit_fails": "failed",
        "test_unit_raises": "error",
        "test_unit_subtest": "failed",
        "test_sdk.py": "skipped",
    }
    assert full_pytest.calls == {"retried": 1}
    passed = gated.cases["test_passes"]
    assert (passed["tokens"], passed["details"]["answer"]) == (42, "Within 30 days.")
    assert passed["latency_ms"] > 0
    assert "'14 days' == '30 days'" in gated.cases["test_fails"]["details"]["reason"]
    assert "2 tests" in gated.suite["notes"][0]


@pytest.mark.parametrize("command", ["pytest", "pytest -n 2", "pytest -n 2 --dist loadgroup"])
def test_repeats_run_only_the_chosen_tests_and_share_nothing(full_pytest, command):
    suite = """
        import unittest, pytest
        from called import called

        @pytest.fixture(scope="session")
        def answer():
            return called("agent")

        def test_shared_answer(answer): pass

        @pytest.mark.parametrize("text", ["é [x] *", "other"])
        def test_text(text): called(text[-1])

        @pytest.mark.xdist_group("one")
        @pytest.mark.asyncio
        async def test_async(): called("async")

        class TestState:
            def test_instance(self):
                assert not hasattr(self, "used")
                self.used = called("instance")

        class Old(unittest.IsolatedAsyncioTestCase):
            async def test_unit(self): called("unit")
    """
    full_pytest.write({"test_shop.py": suite, "called.py": CALLED})
    names = ["test_shared_answer", "[x] *]", "test_async", "test_instance", "test_unit"]
    _, again = full_pytest.repeat(names, 3, f"{command} --junitxml=own.xml")
    assert [case.outcome for case in again.cases] == ["passed"] * 15
    assert full_pytest.calls == {"agent": 3, "*": 3, "async": 3, "instance": 3, "unit": 3}
    assert 'tests="6"' in (full_pytest.root / "own.xml").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH=src pytest",
        "export PYTHONPATH='src'; PYTEST_ADDOPTS=-q python -m pytest | cat",
        "env PYTHONPATH=src PYTEST_PLUGINS=shop uv run --no-project pytest",
        "PYTHONPATH=src pytest -k wrong &&\r\nPYTHONPATH=src pytest -k right\r\n",
    ],
)
def test_the_plugin_survives_the_commands_own_variables(full_pytest, command):
    suite = "import shop\ndef test_right(): pass\ndef test_wrong(): assert False"
    full_pytest.write({"src/shop.py": "", "test_shop.py": suite})
    assert full_pytest.gate(command=command).grades == {"test_right": "passed", "test_wrong": "failed"}


def test_a_pytest_that_a_test_starts_is_no_part_of_the_suite(plain_pytest):
    outer = "import subprocess\ndef test_outer(): assert subprocess.run(['pytest', 'inner.py']).returncode == 1"
    plain_pytest.write({"test_shop.py": outer, "inner.py": "def test_inner(): assert False"})
    plain_pytest.environment["PYTEST_CURRENT_TEST"] = "a test that starts the gate"
    assert plain_pytest.gate().grades == {"test_outer": "passed"}


@pytest.mark.parametrize(
    ("second_file", "command", "reason", "words"),
    [
        ("import no_such_sdk", "pytest --continue-on-collection-errors", "command-failed", "no_such_sdk"),
        ("import os\ndef test_crash(): os._exit(0)", None, "command-failed", "without a result for 1 of 2"),
        ("", "pytest -k nothing", "empty-suite", "no results"),
        ("", "pytest --collect-only", "command-failed", "without a result for 1 of 1"),
        ("", "pytest --setup-only", "ungraded", "skipped"),
        ("", "pytest no_such_folder", "command-failed", "code 4"),
        ("", "pytest; pytest", "bad-results", "twice"),
        ("", "env -u PYTEST_PLUGINS pytest", "command-failed", "PYTEST_PLUGINS"),
        ("", "pytets", "command-failed", "not installed"),
    ],
)
def test_a_run_that_is_not_whole_is_never_green(plain_pytest, second_file, command, reason, words):
    plain_pytest.write({"test_a.py": "def test_passes(): pass", "test_b.py": second_file})
    gated = plain_pytest.gate(command=command, min_pass_rate=50)
    assert (gated.code, gated.outcome) == (3, ("inconclusive", reason))
    assert words in gated.log


def test_a_timeout_names_the_test_that_hangs(plain_pytest):
    plain_pytest.write({"test_a.py": "import time\ndef test_a(): pass\ndef test_b(): time.sleep(600)"})
    gated = plain_pytest.gate(timeout=8)
    assert (gated.outcome[1], gated.suite["findings"][0]["quotes"]) == ("timeout", ["test_a.py::test_b"])


def test_fail_fast_stops_pytest(plain_pytest):
    plain_pytest.write({"test_a.py": "import time\ndef test_a(): assert False\ndef test_b(): time.sleep(600)"})
    assert plain_pytest.gate(fail_fast="true").outcome == ("fail", "below-threshold")
