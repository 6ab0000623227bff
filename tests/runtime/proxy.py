"""A proxy that speaks HTTP, CONNECT and SOCKS5. Whatever host is asked for, it connects only to loopback."""

import base64
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, scheme, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.scheme, self.url = scheme, f"{scheme}://127.0.0.1:{self.server_address[1]}"
        self.hosts, self.logins = [], set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        host, port, head = self._socks() if self.server.scheme.startswith("socks") else self._http()
        self.server.hosts.append(host)
        with socket.create_connection(("127.0.0.1", port)) as onward:
            onward.sendall(head)
            threading.Thread(target=_pump, args=[onward, self.request], daemon=True).start()
            _pump(self.request, onward)

    def _http(self):
        lines = list(iter(self.rfile.readline, b"\r\n"))
        for line in lines:
            if line.lower().startswith(b"proxy-authorization:"):
                self.server.logins.add(base64.b64decode(line.split()[-1]).decode())
        method, target, _ = lines[0].decode().split()
        if method == "CONNECT":
            self.request.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            url, head = urlsplit(f"//{target}"), b""
        else:
            url, head = urlsplit(target), b"".join([*lines, b"\r\n"])
        return url.hostname, url.port, head

    def _socks(self):
        self._read(1)
        if 2 in self._counted():
            self.request.sendall(b"\5\2")
            self._read(1)
            self.server.logins.add(f"{self._counted().decode()}:{self._counted().decode()}")
            self.request.sendall(b"\1\0")
        else:
            self.request.sendall(b"\5\0")
        by_name = self._read(4)[3] == 3
        host = self._counted().decode() if by_name else socket.inet_ntoa(self._read(4))
        port = int.from_bytes(self._read(2))
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        return host, port, b""

    def _counted(self):
        return self._read(self._read(1)[0])

    def _read(self, size):
        return self.request.recv(size, socket.MSG_WAITALL)


def _pump(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
