"""`instructions-file` and `agent-file`, as people save them."""

import pytest

from gate.settings.agent_files import configuration_in, revision_of


@pytest.mark.parametrize(
    ("setting", "content", "cause"),
    [
        ("instructions_file", b" \r\n", "is empty"),
        ("instructions_file", "Be kind.".encode("utf-16"), "Save it as UTF-8"),
        ("instructions_file", "Be kind.".encode("utf-16-le"), "Save it as UTF-8"),
        ("instructions_file", "Caf\u00e9".encode("cp1252"), "Save it as UTF-8"),
        ("instructions_file", b"x" * (2**20 + 1), "larger than 1 MiB"),
        ("agent_file", b"Be kind.", "does not hold an agent"),
        ("agent_file", b'{"name": "SECRET1",}', "not valid JSON at line 1"),
        ("agent_file", b'{"name": "SECRET1", "name": "b"}', "one key twice"),
        ("agent_file", b"name: SECRET1\nname: b", "one key twice"),
        ("agent_file", b"name: SECRET1\n\ttags: []", "at line 2"),
        ("agent_file", b"name: &a [*a]", "JSON cannot carry"),
        ("agent_file", b'{"name": ' + b"[" * 99_999, "nests too deeply"),
        ("agent_file", b"a: &a " + b"x" * 9999 + b"\nb: [" + b"*a, " * 999 + b"]", "expand to over 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_for_free_and_not_quoted(virtual, setting, content, cause):
    world = virtual("P", "elevenlabs")
    ran = world.action(**{setting: world.write("file", content)})
    assert (ran.code, world.front.requests) == (2, []) and cause in ran.log and "SECRET1" not in ran.log


def test_a_file_that_windows_saved_is_the_same_revision():
    assert revision_of(None, b"\xef\xbb\xbfOne\r\nTwo\r\n").same_as(revision_of(None, b"One\nTwo\n"))


def test_yaml_keeps_what_a_person_meant_as_text():
    typed = b"language: no\nopens: 12:30\nzip: 01234\nsince: 2026-01-01\nrate: 1e-3\nlive: true\n7: [3, 0.5, null]"
    assert configuration_in(typed) == {
        "language": "no",
        "opens": "12:30",
        "zip": "01234",
        "since": "2026-01-01",
        "rate": 0.001,
        "live": True,
        "7": [3, 0.5, None],
    }
