"""Refuses every connection and name look-up but loopback. Run as a script, it guards the script it is given."""

import runpy
import sys

REFUSED = []
_LOOPBACK = ("127.0.0.1", "::1", "localhost", b"127.0.0.1", b"::1", b"localhost", None)


def audit(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _LOOPBACK:
        REFUSED.append(host)
        print(f"loopback only: refused {host!r}", file=sys.stderr)
        raise PermissionError(f"tests may not reach {host!r}")


if __name__ == "__main__":
    sys.addaudithook(audit)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
