"""Pictures of real reports, as GitHub's parser and style sheet show them. Needs npm and Chromium.

Writes docs/report.png, and every kind of report at desktop and phone width to .cache/pictures/.
"""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import cmarkgfm
from cmarkgfm.cmark import Options

from gate.simulator.agent import Agent
from gate.simulator.support_suite import support_suite
from tests.support.world import AGENT, ROOT, World
from tools import npm

PAGE = """<!doctype html><meta charset="utf-8"><style>{css}</style>
<body style="margin:8px"><article class="markdown-body" style="box-sizing:border-box;width:{width}px;padding:16px;
font-size:14px;border:1px solid #d1d9e0;border-radius:6px">{body}</article>
<script>document.title = document.body.offsetHeight</script>"""
BROKEN = ("Refund window", "Hands over to a person", "Shipping to Canada")


def green(world):
    world.agent.cases = support_suite("Boot sizing", seconds=2)
    return {}


def regression(world):
    for mark in "PFPPFPPPFP":
        world.agent.cases = support_suite(*["Boot sizing"] * (mark == "F"), seconds=2)
        world.cli(name="Support agent", history_file="history.json")
    world.agent.cases = support_suite("Refund window", "Boot sizing", seconds=2)
    return {"history_file": "history.json", "max_regressions": 0}


def inconclusive(world):
    world.agent.cases = support_suite("Boot sizing", seconds=10)
    return {"timeout": "2m"}


def several(world):
    suites = {"Support": support_suite(*BROKEN), "Sales": support_suite(), "Returns": support_suite("Boot sizing")}
    world.simulator.agents = {name: Agent(cases) for name, cases in suites.items()}
    entries = "".join(f"- {{agent-id: {name}, name: {name}}}\n" for name in [*suites, "Billing"])
    return {"config": world.write("evals.yml", f"suites:\n{entries}"), "agent_id": None, "name": "Customer agents"}


def hundred_failures(world):
    world.agent.cases = support_suite() * 5
    world.simulator.begin(AGENT)
    apology = "I'm sorry, I can't help with that right now. Please try again later. " * 9
    wrong = {"result": "fail", "answer": apology, "reason": "The agent declined a question it should answer."}
    world.agent.cases = [replace(case, **wrong) for case in world.agent.cases]
    return {}


def comment_of(scene):
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), virtual=True) as world:
        world.action(**{"name": "Support agent", **scene(world)})
        return world.comment


def photograph(markdown, width, target):
    css = npm.file_of("github-markdown-css@5.8.1", "github-markdown-light.css")
    # In comments, GitHub keeps line breaks.
    body = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_HARDBREAKS)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        page.write_text(PAGE.format(css=css, width=width - 16, body=body), encoding="utf-8")
        browser = [shutil.which("chromium") or "google-chrome", "--headless", "--disable-gpu", "--no-first-run"]
        browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        browser += [f"--user-data-dir={folder}", "--hide-scrollbars", *["--no-sandbox"] * (os.geteuid() == 0)]
        dom = subprocess.run([*browser, "--dump-dom", page.as_uri()], capture_output=True, text=True, check=True).stdout
        size = f"--window-size={width},{max(int(re.search(r'<title>([0-9]+)', dom)[1]) + 16, 240)}"
        subprocess.run([*browser, size, f"--screenshot={target}", page.as_uri()], capture_output=True, check=True)
    print(target)


if __name__ == "__main__":
    pictures = npm.CACHE / "pictures"
    pictures.mkdir(parents=True, exist_ok=True)
    for scene in (green, regression, inconclusive, several, hundred_failures):
        comment = comment_of(scene)
        for device, width in (("desktop", 830), ("phone", 375)):
            photograph(comment, width, pictures / f"{scene.__name__}-{device}.png")
    shutil.copy(pictures / "regression-desktop.png", ROOT / "docs/report.png")
