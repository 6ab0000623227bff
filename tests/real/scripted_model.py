"""The model behind the real Mastra agent: an OpenAI-style endpoint that answers as each case says."""

import contextlib
import itertools
import json
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.real import process

RIGHT = "Returns are free for 30 days."
WRONG = "We take no returns."
# In place of an answer: the model refuses the request with a 400, which Mastra does not retry.
MODEL_ERROR = "<model error>"
# In place of an answer: the model calls the tool `refund` for order 7.
REFUND_CALL = "<refund call>"


@dataclass(frozen=True)
class Case:
    """A dataset's item, and how the model and the scorers treat it."""

    name: str | None
    # One for each attempt. The last one repeats.
    answers: tuple[str, ...] = (RIGHT,)
    expected: str = RIGHT
    # The answer is WRONG unless the agent's instructions hold this text.
    needs_instruction: str = ""
    sleep_seconds: float = 0
    throwing_scorers: tuple[str, ...] = ()
    # The item's own scorers, which replace the dataset's.
    scorers: tuple[str, ...] | None = None
    # Further fields of the item, such as `toolMocks`.
    fields: dict = field(default_factory=dict)


class ScriptedModel:
    def __init__(self):
        self.url = None
        self._cases = {}
        self._attempts = Counter()
        self._tickets = itertools.count(1)
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def add(self, case):
        """Returns the case's question. No two are alike, so a run left over from another test uses up no answers."""
        question = f"What is your returns policy? (ticket {next(self._tickets)})"
        self._cases[question] = case
        return question

    def attempts(self, question):
        return self._attempts[question]

    @contextlib.contextmanager
    def serving(self):
        with _Server((process.HOST, 0), _Handler) as server:
            server.routes = {"/v1/chat/completions": self._complete, "/judge": self._judge}
            self.url = f"http://{process.HOST}:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield self
            finally:
                self._stopping.set()
                server.shutdown()

    def _complete(self, request):
        messages = request["messages"]
        instructions = "\n".join(_text(message) for message in messages if message["role"] == "system")
        question = [message for message in messages if message["role"] == "user"][-1]
        answer = self._answer(_text(question), instructions)
        if answer == MODEL_ERROR:
            return 400, {"error": {"message": "The model refused the request."}}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
        if answer == REFUND_CALL:
            call = {"id": "call", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
            choice |= {"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}
        usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
        return 200, {"id": "completion", "created": 0, "model": request["model"], "choices": [choice], "usage": usage}

    def _answer(self, question, instructions):
        case = self._cases.get(question)
        if case is None:
            return MODEL_ERROR
        with self._lock:
            earlier = self._attempts[question]
            self._attempts[question] += 1
        self._stopping.wait(case.sleep_seconds)
        if case.needs_instruction not in instructions:
            return WRONG
        return case.answers[min(earlier, len(case.answers) - 1)]

    def _judge(self, request):
        case = self._cases[request["question"]]
        return 200, {"down": request["scorer"] in case.throwing_scorers}


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.routes[self.path](request)
        # Mastra may have been stopped while the case slept.
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass
