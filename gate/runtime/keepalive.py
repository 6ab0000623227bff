"""Keeps a silent connection open: hosted runners drop one that has been idle for four minutes.

These are callbacks for httpcore's `trace` extension. Its `socket_options` are lost on the way to a proxy (1.0.9).
"""

import socket
import sys
from collections.abc import Mapping
from typing import Any

PROBE_SECONDS = 30

if sys.platform == "darwin":
    _FIRST_PROBE = socket.TCP_KEEPALIVE
else:
    _FIRST_PROBE = socket.TCP_KEEPIDLE


def trace(event: str, info: Mapping[str, Any]) -> None:
    if event.endswith(".connect_tcp.complete"):
        connection = info["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, _FIRST_PROBE, PROBE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, PROBE_SECONDS)


async def async_trace(event: str, info: Mapping[str, Any]) -> None:
    trace(event, info)
