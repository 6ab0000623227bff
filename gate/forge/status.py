"""The commit status. Only its final state is set, so that a killed step cannot leave it pending."""

from gate.forge.client import Client, attempt
from gate.model.text import one_line


def post(client: Client, sha: str, context: str, state: str, description: str) -> None:
    # GitHub refuses descriptions of over 140 characters, and any character of four bytes.
    text = one_line("".join(character for character in description if character <= "\uffff"), 140)
    status = {"state": state, "description": text, "context": context}
    if client.event.job_url:
        status["target_url"] = client.event.job_url
    attempt(lambda: client.send("POST", f"/statuses/{sha}", status), "statuses: write")
