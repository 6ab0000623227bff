"""`python -m bench.real_model replay`, `live` or `record`. docs/real-model.md explains each."""

import argparse
import os
from random import Random

import httpx

from bench.real_model import live, recording, replay, server
from bench.real_model.project import MODEL, VERSIONS, WEAKER_MODEL

BY_NAME = {version.name: version for version in VERSIONS}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="python -m bench.real_model")
    commands = top.add_subparsers(dest="command", required=True)

    rates = commands.add_parser("replay", help="how often each check errs, from the recorded answers")
    rates.add_argument("--trials", type=int, default=500)
    rates.add_argument("--seed", default="published")

    times = commands.add_parser("live", help="how long each check takes, on the model at MODEL_BASE_URL")
    times.add_argument("edits", nargs="+", choices=BY_NAME)
    times.add_argument("--recorded", action="store_true", help="answer at once from the recording, with no model")

    record = commands.add_parser("record", help="add answers of the model at MODEL_BASE_URL to the recording")
    record.add_argument("model", choices=(MODEL, WEAKER_MODEL), help="the model that is served there")
    record.add_argument("--answers", type=int, default=100, help="how many each case should have")
    record.add_argument("--batch", type=int, default=1, help="answers a request; at most the server's slots")
    return top


def model_client() -> httpx.Client:
    if not (url := os.environ.get("MODEL_BASE_URL")):
        raise SystemExit("Set MODEL_BASE_URL to the model's OpenAI-style API, such as http://127.0.0.1:8080/v1.")
    return httpx.Client(base_url=url, timeout=600, trust_env=False)


def main(options: argparse.Namespace) -> None:
    if options.command == "replay":
        replay.report(replay.Trials(options.trials, options.seed))
    elif options.command == "record":
        with model_client() as client:
            for version in VERSIONS:
                if version.model == options.model:
                    recording.record(client, version, options.answers, options.batch)
    else:
        edits, random = [BY_NAME[name] for name in options.edits], Random()
        if options.recorded:
            live.report(edits, server.recorded_model(random), random)
            return
        if any(edit.model != MODEL for edit in edits):
            raise SystemExit("A live run has one model server, so it cannot time a change of model.")
        with model_client() as client:
            live.report(edits, server.real_model(client), random)


if __name__ == "__main__":
    main(parser().parse_args())
