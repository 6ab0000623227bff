"""Pictures of real comments on a real Gitea. Needs `make real-servers` and Chromium.

Writes docs/report.png, and every kind of report in both themes and at two widths to .cache/pictures/.
With the names of scenes as arguments, it plays only those.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.real.gitea import running_gitea
from tests.real.gitea_world import OnGitea
from tests.support.world import ROOT, World
from tools.scenes import SCENES

FOLDER = ROOT / ".cache/pictures"
WIDTHS = {"desktop": 1200, "phone": 390}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pull_request_of(scene, gitea):
    """Plays the scene, and returns the address of its pull request."""
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), "elevenlabs", virtual=True) as world:
        forge = OnGitea(world, gitea, private=False)
        scene(world, forge)
        return forge.repository.call("GET", "/pulls/1")["html_url"]


def photograph(browser, name, address):
    for device, width in WIDTHS.items():
        for theme in ("light", "dark"):
            page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=theme)
            page.goto(address)
            comment = page.locator(".comment[id^=issuecomment] .comment-body").last
            comment.screenshot(path=FOLDER / f"{name}-{device}-{theme}.png")
            page.close()


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    scenes = [scene for scene in SCENES if scene.__name__ in sys.argv[1:]] or SCENES
    with running_gitea() as gitea:
        addresses = {scene.__name__: pull_request_of(scene, gitea) for scene in scenes}
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            for name, address in addresses.items():
                photograph(browser, name, address)
    if "promptfoo" in addresses:
        shutil.copy(FOLDER / "promptfoo-desktop-light.png", ROOT / "docs/report.png")
    print(FOLDER)


if __name__ == "__main__":
    main()
