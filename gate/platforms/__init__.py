"""The list of platforms. Each is a module with an `Adapter`, which is imported only when it is used."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from importlib import import_module

from gate.model.target import Target
from gate.platforms.hosted.base import HostedPlatform
from gate.platforms.hosted.http import RateLimiter
from gate.platforms.interface import Platform
from gate.platforms.local.runner import LocalPlatform
from gate.platforms.local.workspace import Workspace
from gate.runtime.network import Network

HOSTED = ("chatvia", "responsecx", "elevenlabs", "retell", "vapi", "mastra")
LOCAL = ("promptfoo", "pytest", "command")
PLATFORMS = (*LOCAL, *HOSTED)


def load(name: str) -> type[Platform]:
    family = "local" if name in LOCAL else "hosted"
    adapter: type[Platform] = import_module(f"{__name__}.{family}.{name}").Adapter
    return adapter


def key_variable(name: str) -> str:
    """It follows from the name, so that every key in the environment can be redacted without loading each adapter."""
    return f"{name.upper()}_API_KEY"


@asynccontextmanager
async def connect(
    targets: Iterable[tuple[str, Target]], network: Network, workspace: Workspace
) -> AsyncIterator[list[Platform]]:
    """An adapter for each pair of a platform's name and a target. Those of one platform share its rate limits."""
    limiters: dict[str, RateLimiter] = {}
    adapters: list[Platform] = []
    async with network.async_client() as client, AsyncExitStack() as stack:
        for name, target in targets:
            kind = load(name)
            adapter: Platform
            if issubclass(kind, HostedPlatform):
                if name not in limiters:
                    limiters[name] = RateLimiter(kind.starts_per_minute, kind.reads_per_minute)
                adapter = kind(target, client, workspace, limiters[name])
            else:
                assert issubclass(kind, LocalPlatform)
                adapter = kind(target, workspace)
            adapters.append(await stack.enter_async_context(aclosing(adapter)))
        yield adapters
