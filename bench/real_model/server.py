"""The OpenAI-style API that promptfoo talks to in a timed check. It counts the calls."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import httpx

from bench.real_model import recording
from bench.real_model.project import CASES, VERSIONS

Model = Callable[[dict], dict]
"""Takes the body of a chat completion request, and gives that of the reply."""


@dataclass
class Endpoint:
    url: str
    calls: list[dict]


def real_model(client: httpx.Client) -> Model:
    return lambda request: client.post("chat/completions", json=request).raise_for_status().json()


def recorded_model(random: Random) -> Model:
    """Raises KeyError for a prompt that was not recorded."""
    answers = {(version.model, version.system): recording.load(version) for version in VERSIONS}
    names = {case.question: case.name for case in CASES}

    def reply(request: dict) -> dict:
        system, question = (message["content"] for message in request["messages"])
        answer = recording.draw(answers[request["model"], system][names[question]], random)
        return {"choices": [{"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}]}

    return reply


@contextmanager
def serving(model: Model) -> Iterator[Endpoint]:
    calls: list[dict] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append(request)
            body = json.dumps(model(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Endpoint(f"http://127.0.0.1:{server.server_port}/v1", calls)
        finally:
            server.shutdown()
