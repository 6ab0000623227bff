"""What both servers need: a free port, a process that is sure to stop, and requests that fail loudly."""

import contextlib
import os
import signal
import socket
import subprocess
import time

import httpx

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def require_free(port):
    """Without this, another server on the port would answer the health check in our server's place."""
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((HOST, port))


def wait_for(look, what, seconds=60):
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := look():
            return found
        time.sleep(0.1)
    raise TimeoutError(f"Waited {seconds} s for {what}.")


def client(base_url, **options):
    # Session fixtures start before the proxy variables are removed.
    return httpx.Client(base_url=base_url, trust_env=False, timeout=120, **options)


def checked(response):
    """The JSON of a successful reply, or None if it has no body."""
    if not response.is_success:
        request = response.request
        raise RuntimeError(f"{request.method} {request.url.path} got {response.status_code}: {response.text[:1000]}")
    return response.json() if response.content else None


@contextlib.contextmanager
def serving(command, health_url, log, stdin=subprocess.DEVNULL, **options):
    """Enters once the server is healthy. Leaving kills it and its children: a graceful stop waits for queues."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, process_group=0, stdin=stdin, stdout=output, stderr=output, **options)

    def is_healthy():
        if process.poll() is not None:
            raise RuntimeError(f"The server ended with {process.returncode}:\n{log.read_text()[-4000:]}")
        try:
            return httpx.get(health_url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(is_healthy, health_url, seconds=120)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
