"""The commit status. Only its final state is set, so that a killed step cannot leave it pending."""

from github.GithubObject import NotSet

from gate.forge.client import Client, attempt
from gate.model.text import one_line


def post(client: Client, sha: str, context: str, state: str, description: str) -> None:
    # GitHub refuses descriptions of over 140 characters, and any character of four bytes.
    text = one_line("".join(character for character in description if character <= "\uffff"), 140)
    commit = client.repo.get_commit(sha)
    attempt(lambda: commit.create_status(state, client.event.job_url or NotSet, text, context), "statuses: write")
