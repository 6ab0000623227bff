"""A real Mastra server on loopback, with new data each time and a scripted model."""

import contextlib
import itertools
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gate.simulator.server import Reply
from tests.real import install, process
from tests.real.scripted_model import ScriptedModel

AGENT_ID = "shop-assistant"
# Mastra also knows the agent by the key under which it is registered.
AGENT_KEY = "shopAssistant"
OTHER_AGENT_ID = "returns-desk"
API_KEY = "mastra-test-key-5f1c9a"
INSTRUCTIONS = "You answer the customers of a shop."

_APP = Path(__file__).with_name("mastra_app.mjs")
OFFLINE = {"MASTRAOFFLINE": "1", "MASTRA_TELEMETRY_DISABLED": "1", "MASTRA_AUTO_REFRESH_PROVIDERS": "false"}


@dataclass(frozen=True)
class Item:
    id: str
    name: str | None
    question: str


@contextlib.contextmanager
def running_mastra(instructions=INSTRUCTIONS, key=API_KEY, port=None, prefix="/api"):
    """With `key=None` the server asks for no key."""
    with tempfile.TemporaryDirectory(prefix="mastra-") as name, ScriptedModel().serving() as model:
        directory = Path(name)
        # Node looks for packages beside the importing file.
        shutil.copy(_APP, directory)
        (directory / "node_modules").symlink_to(install.mastra_home() / "node_modules")
        mastra = Mastra(directory, model, key, port or process.free_port(), prefix)
        mastra.set_instructions(instructions)
        mastra.start()
        try:
            yield mastra
        finally:
            mastra.stop()


class Mastra:
    def __init__(self, directory, model, key, port, prefix):
        self.url = f"http://{process.HOST}:{port}"
        self.key = key
        self.log = directory / "server.log"
        self._directory = directory
        self._model = model
        self._port = port
        self._prefix = prefix
        self._running = contextlib.ExitStack()
        self._items = {}

    def start(self):
        process.require_free(self._port)
        settings = {
            "host": process.HOST,
            "port": self._port,
            "key": self.key,
            "prefix": self._prefix,
            "otherAgentId": OTHER_AGENT_ID,
            "agentId": AGENT_ID,
            "agentKey": AGENT_KEY,
            "modelUrl": self._model.url,
        }
        environment = {"HOME": str(self._directory), "NODE_ENV": "production", "APP_SETTINGS": json.dumps(settings)}
        command = [install.node_home() / "bin/node", _APP.name]
        options = {"cwd": self._directory, "env": environment | OFFLINE, "stdin": subprocess.PIPE}
        self._running.enter_context(process.serving(command, f"{self.url}/health", self.log, **options))

    def stop(self):
        self._running.close()

    def restart(self):
        """Kills the server, and starts it on the same port and data."""
        self.stop()
        self.start()

    def set_instructions(self, text):
        """The agent reads them for each request, so no restart is needed."""
        draft = self._directory / "instructions.draft"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self._directory / "instructions.txt")

    def request(self, method, path, **options):
        """The reply, whatever its status. The path is below the prefix."""
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        with process.client(self.url + self._prefix, headers=headers) as client:
            return client.request(method, path, **options)

    def call(self, method, path, **options):
        return process.checked(self.request(method, path, **options))

    def forward(self, request):
        """An app for a `Front`, which can then put faults between the gate and this server."""
        path = request.path.removeprefix(self._prefix)
        reply = self.request(request.method, path, params=request.query, json=request.json)
        return Reply(reply.status_code, reply.json())

    def create_dataset(self, cases=(), scorers=("accuracy",), name="Support"):
        """Returns its id."""
        dataset = self.call("POST", "/datasets", json={"name": name, "scorerIds": scorers})["id"]
        self._items[dataset] = []
        if cases:
            self.add_items(dataset, cases)
        return dataset

    def add_items(self, dataset, cases):
        wanted = [self.item_record(case) for case in cases]
        created = self.call("POST", f"/datasets/{dataset}/items/batch", json={"items": wanted})["items"]
        ids = {record["input"]: record["id"] for record in created}
        for case, record in zip(cases, wanted, strict=True):
            self._items[dataset].append(Item(ids[record["input"]], case.name, record["input"]))

    def items(self, dataset):
        """In the order in which they were added."""
        return list(self._items[dataset])

    def attempts(self, dataset):
        """How often the model was asked each case, by the case's name, or by the item's id if it has none."""
        return {item.name or item.id: self._model.attempts(item.question) for item in self._items[dataset]}

    def start_experiment(self, dataset, **fields):
        """Returns its id."""
        wanted = {"targetType": "agent", "targetId": AGENT_ID, **fields}
        return self.call("POST", f"/datasets/{dataset}/experiments", json=wanted)["experimentId"]

    def wait_for_experiment(self, experiment, seconds=300):
        def finished():
            record = self.call("GET", f"/experiments/{experiment}")
            return record if record["status"] in ("completed", "failed") else None

        return process.wait_for(finished, f"experiment {experiment} to end", seconds)

    def experiments(self, dataset):
        """Newest first."""
        return self._all(f"/datasets/{dataset}/experiments", "experiments")

    def results(self, dataset, experiment):
        return self._all(f"/datasets/{dataset}/experiments/{experiment}/results", "results")

    def scores(self, experiment):
        return self._all(f"/scores/run/{experiment}", "scores")

    def item_record(self, case):
        record = {"input": self._model.add(case), "groundTruth": case.expected, **case.fields}
        if case.name is not None:
            record["metadata"] = {"name": case.name}
        if case.scorers is not None:
            record["scorerIds"] = case.scorers
        return record

    def _all(self, path, field):
        found = []
        for page in itertools.count():
            reply = self.call("GET", path, params={"page": page, "perPage": 1000})
            found += reply[field]
            if not reply["pagination"]["hasMore"]:
                break
        return found
