"""PyGithub, without its own retries and pauses: they repeat POSTs and can sleep for an hour."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import requests
from github import Auth, Github, GithubException
from github.Repository import Repository

from gate import USER_AGENT
from gate.forge.errors import ForgeError, explain
from gate.forge.event import Event
from gate.runtime.network import Network

T = TypeVar("T")

REQUEST_SECONDS = 5
RETRY_PAUSES = (0.5, 1.0)


@dataclass
class Client:
    """For one thread at a time, as PyGithub's connection is."""

    event: Event
    token: str = field(repr=False)
    network: Network

    @cached_property
    def github(self) -> Github:
        return Github(
            auth=Auth.Token(self.token),
            base_url=self.event.api_url,
            user_agent=USER_AGENT,
            api_version="2022-11-28",
            verify=self.network.ca_bundle or True,
            timeout=REQUEST_SECONDS,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    @cached_property
    def repo(self) -> Repository:
        return self.github.get_repo(self.event.repository)


def attempt(action: Callable[[], T], permission: str) -> T:
    """Run `action`, which must be safe to repeat as a whole, through brief trouble."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except GithubException as error:
            message = error.data.get("message") if isinstance(error.data, dict) else ""
            failure, passing = explain(error.status, str(message), permission), error.status >= 500
        except requests.exceptions.SSLError:
            failure = ForgeError(
                "GitHub's certificate is not trusted. The bundle in SSL_CERT_FILE must cover GitHub too."
            )
            passing = False
        except requests.RequestException as error:
            failure = ForgeError(f"GitHub could not be reached ({type(error).__name__}). Check the runner's network.")
            # After a timeout a POST may still land, too late for the next try to see it.
            passing = not isinstance(error, requests.Timeout)
        pause = next(pauses, None)
        if not passing or pause is None:
            raise failure
        time.sleep(pause)
