"""Finds the pull request where the event's payload does not name it."""

from dataclasses import replace

from gate.forge.client import Client, attempt
from gate.forge.event import Event, commit_id


def locate(client: Client) -> Event:
    return attempt(lambda: _search(client, client.event), "pull-requests: read")


def _search(client: Client, event: Event) -> Event:
    if event.search == "number" and event.pull:
        pull = client.repo.get_pull(event.pull)
        return replace(event.in_pull(event.pull, pull.base.ref), sha=commit_id(pull.head.sha))
    if event.search == "head" and event.head:
        found = list(client.repo.get_pulls(state="open", head=event.head).get_page(0))
    elif event.sha:
        # The list also has the pull request that merged the commit, and those that merely contain it.
        listed = client.repo.get_commit(event.sha).get_pulls().get_page(0)
        found = [pull for pull in listed if pull.state == "open" and pull.head.sha == event.sha]
    else:
        found = []
    return event.in_pull(found[0].number, found[0].base.ref) if found else replace(event, search=None)
