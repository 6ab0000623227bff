"""Outside text stays text, and secrets go nowhere."""

import base64
import json
import re
from html.parser import HTMLParser
from urllib.parse import quote
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gate.model import text
from gate.report import markup
from gate.simulator.agent import Agent, Exchange, error
from gate.simulator.server import Reply
from tests.support.world import World, cases

PIECES = [
    *"`|*_~\\$<>[]()!#&%:'\" \t\n\r\x00\x1b\x85\u2028\u202e\ud800\uffffé中🙂",
    *(
        "```",
        "`" * 90,
        "`" * 300,
        "\n\n",
        "\n```\n",
        "</details>",
        "<img src=x>",
        "<!--",
        "]]>",
        "![a](http://e.example)",
    ),
    *(
        "@octocat",
        "#12",
        "GH-12",
        "www.e.example",
        "a@e.example",
        ":+1:",
        "deadbeef1",
        "\n::error::x",
        "##[error]x",
        "word",
        "!12",
        "&commat;octocat",
        "[[page]]",
    ),
]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)
LIVE = re.compile(r"@octocat|[#!]12|\[\[|GH-12|e\.example|:\+1:|deadbeef1|\$")


class Rendered(HTMLParser):
    """The tags, and the text outside code, of Markdown as GitHub's parser reads it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.text, self._inside = [], "", "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._inside = self._inside or tag == "code"

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")
        self._inside = self._inside and tag != "code"

    def handle_data(self, data):
        self.text += data
        self.prose += data * (not self._inside)


@pytest.mark.slow
@settings(max_examples=600)
@given(awkward)
def test_spans_cells_and_blocks_hold_any_text(outside):
    row = "| a | b |\n|---|---|\n| {} | end |"
    for wrap in (text.code, lambda each: row.format(text.cell(text.code(each))), lambda each: text.block(each, 999)):
        rendered, plain = Rendered(wrap(outside) + "\n\nafter"), Rendered(wrap("x") + "\n\nafter")
        assert (rendered.tags, rendered.prose) == (plain.tags, plain.prose)


@pytest.mark.slow
@settings(max_examples=600)
@given(awkward, awkward)
def test_prose_keeps_every_word_and_lets_none_act(outside, other):
    before, now = (f"{each} and five more shared words {outside}" for each in (outside, other))
    written = [markup.prose(before, 9999), *markup.contrasted(before, now, 9999)]
    for original, markdown in zip([before, before, now], written, strict=True):
        rendered = Rendered(f"- Answer: {markdown}")
        assert not LIVE.search(rendered.prose)
        assert {tag.lstrip("/") for tag in rendered.tags} <= {"ul", "li", "code", "strong"}
        assert rendered.text.replace("`", "").split() == f"Answer: {text.one_line(original)}".replace("`", "").split()
        assert ("strong" in rendered.tags) <= (markdown is not written[0])


@pytest.mark.parametrize(
    "answer",
    [
        "Yes! It's 30 days (e.g. by 9:30), or 3-5 more: 100% “free”, Q&A.",
        "退款，30天。",
        "€4.50 — नमस्ते 🙂",
        "a_b **c**",
    ],
)
def test_an_ordinary_answer_needs_no_code_span(answer):
    assert Rendered(markup.prose(answer)).prose.strip() == answer


def test_the_oracle_sees_text_that_is_not_escaped():
    assert "img" in Rendered("![a](x) @octocat").tags and LIVE.search(Rendered("@octocat").prose)


@pytest.mark.slow
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(awkward, awkward, st.sampled_from(["chatvia", "elevenlabs", "retell"]))
def test_no_report_lets_outside_text_act(tmp_path, name, body, platform):
    case = Exchange(name, "fail", body, body, body + "x" * 500, body, scorer=name, sources=(name,), tools=(body,))
    with World(tmp_path, platform, [case], virtual=True) as world:
        world.simulator.agents["refused"] = Agent([])
        world.front.fault("refused", error(403, body))
        title = re.sub("[\n\0\ud800🙂]", "", name)[:100] + "1"
        suites = [{"agent-id": "a3f9c2e17b4d08", "name": title}, {"agent-id": "refused"}]
        world.write("evals.yml", json.dumps({"suites": suites}))
        ran = world.action(agent_id=None, config="evals.yml", json_report="r.json", junit_report="r.xml")
        assert ran.outputs["failed"] == "1"
        rendered = Rendered(world.comment)
        assert not LIVE.search(rendered.prose) and "img" not in rendered.tags
        assert rendered.tags.count("details") == rendered.tags.count("/details") == 2 + ("Full text" in rendered.prose)
        assert rendered.tags.count("td") == 4
        lines = re.split(r"[\r\n]", ran.log)
        assert sum(line.lstrip().startswith("::") for line in lines) == 1 and "##[" not in ran.log
        assert not re.search("[\x00\x1b\x85\u202e]", world.everything_written(ran))
        assert ElementTree.parse(world.workspace / "r.xml").getroot().get("failures") == "1"
        assert json.loads(world.read("r.json"))["failed"] == 1


def test_any_script_survives_the_c_locale(real):
    world = real([Exchange("退款 \ud83d", "fail", answer="مرحبا 🙂")])
    world.env |= {"LANG": "C", "LC_ALL": "C"}
    ran = world.action(name="Поддержка", json_report="r.json", junit_report="r.xml")
    for written in (ran.log, ran.summary, world.comment, world.read("r.json"), world.read("r.xml")):
        assert "退款" in written and "مرحبا 🙂" in written and "Поддержка" in written


def test_secrets_appear_nowhere_even_when_echoed(real):
    world = real()
    key, token = world.simulator.key, world.github.token
    forms = [
        key,
        quote(key, safe=""),
        base64.b64encode(key.encode()).decode(),
        key[3:],
        key[:12] + "\0" + key[12:],
        token,
    ]
    world.agent.cases = [
        Exchange(f"{key} {n}", "fail", answer="x" * 225 + " " + form, reason=form) for n, form in enumerate(forms)
    ]
    world.on("push")
    ran = world.action(min_pass_rate=0, json_report="r.json", junit_report="r.xml", history_file="h.json")
    world.on("pull_request", {"pull_request": {"number": 7}})
    world.front.fault(".", error(401, f"Bad key {key}"))
    written = world.everything_written(ran) + world.everything_written(world.action(name=key))
    assert ran.code == 0 and "***" in world.read("h.json") and "Bad key ***" in world.comment
    assert not [form for form in [*forms, key[3:13]] if form in written]


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed(virtual, status):
    world = virtual()
    _, elsewhere, url = world.serve("chatvia", {})
    for front in (world.front, world.github_front):
        front.fault(".", Reply(status, {}, {"Location": url.replace("127.0.0.1", "localhost") + "/login?next=1"}))
    assert (world.action().outcome, elsewhere.requests) == ((2, "inconclusive", "wrong-address"), [])


def test_a_run_id_from_the_server_cannot_change_a_path_or_reach_a_shell(virtual):
    world = virtual(cases("P"), "retell")
    world.front.edit("POST", lambda reply: reply.update(test_case_batch_job_id="../$(id)"))
    ran = world.action()
    assert (ran.outputs["reason"], ran.outputs["run-id"], world.front.count("get-batch")) == ("start-unknown", "", 0)
