"""The command of a trial on a local platform. It asks the stand-in runner what to write, print and exit with."""

import json
import os
import signal
import sys
from http.client import HTTPConnection
from pathlib import Path

if __name__ == "__main__":
    # The virtual clock could not tell how long it takes to end after a signal.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    asked = {"folder": str(Path.cwd()), "environment": dict(os.environ), "process": os.getsid(0)}
    connection = HTTPConnection(sys.argv[1])
    connection.request("POST", "/", json.dumps(asked))
    reply = json.load(connection.getresponse())
    print(reply["output"])
    sys.exit(reply["code"])
