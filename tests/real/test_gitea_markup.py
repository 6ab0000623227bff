"""Gitea's own renderer finds nothing to act on in outside text."""

import re

from gate.report.markup import contrasted, prose

_ACTS = re.compile(r'<a |<img|<input|class="(emoji|language-math)')


def test_gitea_makes_no_link_image_emoji_or_formula_of_an_answer(gitea):
    repository = gitea.create_repository(True)
    sha = repository.commit("edit", {"a": "1"})
    repository.open_pull_request("edit")

    def rendered(markdown):
        request = {"Text": markdown, "Mode": "comment", "Context": f"/{repository.name}"}
        return repository.request("POST", "/markdown", json=request).text

    words = [f"@{repository.owner.name}", "#1", "!1", f"{repository.name}#1", sha, "https://shop.example", ":smile:"]
    words += ["a@shop.example", "![a](b.png)", "<img src=b.png>", "$1$", "[[Home]]"]
    for word in words:
        answer = f"Please see {word} and thank you"
        assert _ACTS.search(rendered(answer)), word
        written = [prose(answer), prose(f"({word})."), *contrasted("Please see it and thank you", answer, 240)]
        assert not _ACTS.search(rendered("\n".join(f"- Answer: {each}" for each in written))), word
