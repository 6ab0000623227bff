"""Proxies, certificates and silent connections, for the platform and the forge alike."""

import asyncio
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta

import certifi
import httpx
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gate.runtime.network import Network, Proxies
from gate.simulator.server import Reply, Server
from tests.runtime.proxy import Proxy

NAMES = ("127.0.0.1", "chat.invalid", "github.invalid")
BAD = (2, "inconclusive", "bad-settings")


def serving(authority, *names, **options):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*(names or NAMES), **options).configure_cert(context)
    return context


def old_fashioned_authority():
    """It has no key usage and its constraints are not critical, which the strict checks of Python 3.13 refuse."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, now, day = x509.Name.from_rfc4514_string("CN=Company"), datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return trustme.CA.from_pem(certificate.public_bytes(pem), private)


def trusting(real, authority, tls=None):
    world = real(tls=tls or serving(authority))
    world.env["SSL_CERT_FILE"] = world.write("ca.pem", authority.cert_pem.bytes())
    return world


def chosen(url, **environ):
    proxy = Proxies.of(environ).choose(httpx.URL(url))
    return proxy and str(proxy)


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("example.com", ["example.com", "a.b.example.com", "EXAMPLE.com.:8443"], ["myexample.com", "example.com.au"]),
        (".example.com", ["example.com", "a.example.com"], ["myexample.com"]),
        ("*.Example.com.", ["a.example.com"], ["myexample.com"]),
        ("example.com:443", ["example.com", "a.example.com:443"], ["example.com:8443"]),
        ("localhost,::1,[fd00::1],10.0.0.0/8", ["localhost", "[::1]", "[fd00:0::1]", "10.2.3.4"], ["11.0.0.1"]),
        ("[fd00::1]:8443, fd01::/16 [fd02::]/16", ["[fd00::1]:8443", "[fd01::9]", "[fd02::9]"], ["[fd00::1]"]),
        ("192.0.2.77/24", ["192.0.2.1"], ["192.0.3.1", "192.0.2.1.example.com"]),
        ("0.0.1,localhost", [], ["127.0.0.1"]),
        ("*", ["example.com", "10.0.0.1", "[::1]"], []),
        (",.,<local>,http://x,10.0.0.0/99,[,a:b,ok", ["ok"], ["example.com", "example.com.", "10.0.0.1"]),
    ],
)
def test_no_proxy(no_proxy, exempt, proxied):
    routes = {host: chosen(f"https://{host}/", ALL_PROXY="http://p:1", NO_PROXY=no_proxy) for host in exempt + proxied}
    assert routes == dict.fromkeys(exempt) | dict.fromkeys(proxied, "http://p:1")


@pytest.mark.parametrize(
    ("environ", "proxy"),
    [
        ({"https_proxy": "http://lower", "HTTPS_PROXY": "http://upper"}, "http://lower"),
        ({"https_proxy": "", "HTTPS_PROXY": "http://upper"}, "http://upper"),
        ({"all_proxy": "socks4://unused", "HTTPS_PROXY": "proxy:3128\n"}, "http://proxy:3128"),
        ({"ALL_PROXY": "socks://proxy:1080"}, "socks5://proxy:1080"),
        ({"ALL_PROXY": "http://proxy", "no_proxy": "other", "NO_PROXY": "*"}, "http://proxy"),
        ({"HTTP_PROXY": "http://proxy"}, None),
    ],
)
def test_which_variable_wins(environ, proxy):
    assert chosen("https://example.com", **environ) == proxy


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks5h"])
def test_platform_and_forge_both_go_through_the_proxy(real, scheme):
    authority = trustme.CA()
    world = trusting(real, authority)
    proxy = world.enter_context(Proxy(scheme, serving(authority) if scheme == "https" else None))
    world.github.url = world.github.url.replace("127.0.0.1", "github.invalid")
    world.env["ALL_PROXY"] = proxy.url.replace("://", "://ci:p%40ss@")
    world.env["NO_PROXY"] = "localhost,::1,[fd00::1],10.0.0.0/8"
    ran = world.action(base_url=world.url.replace("127.0.0.1", "chat.invalid"))
    assert (ran.code, ran.warnings, len(world.github.comments)) == (0, [], 1)
    assert (set(proxy.hosts), proxy.logins) == ({"chat.invalid", "github.invalid"}, {"ci:p@ss"})


def test_platform_and_forge_both_obey_a_range_in_no_proxy(real):
    world = real()
    proxy = world.enter_context(Proxy("http"))
    world.env |= {"http_proxy": proxy.url, "no_proxy": "[fd00::1],127.0.0.0/8"}
    assert (world.action().code, len(world.github.comments), proxy.hosts) == (0, 1, [])


def test_a_redirect_chooses_its_proxy_anew():
    with Proxy("http") as proxy, Server(lambda request: Reply(200, "blob")) as store:
        moved = Reply(302, headers={"Location": store.url.replace("127.0.0.1", "blobs.invalid")})
        network = Network.of({"http_proxy": proxy.url, "no_proxy": "127.0.0.1"})
        with Server(lambda request: moved) as forge, network.blocking_client() as client:
            assert client.get(forge.url, follow_redirects=True).json() == "blob"
        assert proxy.hosts == ["blobs.invalid"]


@pytest.mark.parametrize("address", ["socks4://ci:hunter22@127.0.0.1:9", "ci:hunter22#@127.0.0.1", "127.0.0.1:99999"])
def test_a_wrong_proxy_is_named_and_its_password_is_not_shown(virtual, address):
    world = virtual()
    world.env["all_proxy"] = address
    ran = world.action()
    assert (ran.outcome, world.front.requests) == (BAD, [])
    assert "all_proxy" in ran.log and "hunter22" not in world.everything_written(ran)


def test_a_proxy_that_is_not_socks_is_a_failure_to_connect():
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        network = Network.of({"all_proxy": f"socks5://127.0.0.1:{server.server_address[1]}"})
        with network.blocking_client() as client, pytest.raises(httpx.ProxyError):
            client.get("http://chat.invalid")


def test_a_company_ca_without_modern_extensions_serves_platform_and_forge(real):
    world = trusting(real, old_fashioned_authority())
    assert (world.action().code, len(world.github.comments)) == (0, 1)


def test_the_bundle_may_hold_only_the_issuing_ca(real):
    assert trusting(real, trustme.CA().create_child_ca()).action().code == 0


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_company_ca_is_added_to_the_public_roots(variable):
    public = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    with trustme.CA().cert_pem.tempfile() as path:
        trusted = Network.of({variable: path}).trust.context.get_ca_certs(binary_form=True)
    assert set(public) < set(trusted)


@pytest.mark.parametrize("flaw", ["issuer", "name", "expired"])
def test_verification_stays_on(real, flaw):
    authority = trustme.CA()
    flawed = {
        "issuer": serving(trustme.CA()),
        "name": serving(authority, "other.invalid"),
        "expired": serving(authority, not_after=datetime(2020, 1, 1)),
    }
    world = trusting(real, authority, flawed[flaw])
    ran = world.action()
    assert (ran.outputs["reason"], world.front.requests, world.github_front.requests) == ("wrong-address", [], [])
    assert "SSL_CERT_FILE" in ran.log


@pytest.mark.parametrize("bundle", ["absent.pem", "text.pem"])
def test_a_wrong_bundle_is_a_setting(real, bundle):
    world = trusting(real, trustme.CA())
    world.write("text.pem", "no certificate")
    world.env["SSL_CERT_FILE"] = bundle
    ran = world.action()
    assert ran.outcome == BAD and bundle in ran.log


def probing(response):
    connection = response.extensions["network_stream"].get_extra_info("socket")
    options = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL)
    seconds = [connection.getsockopt(socket.IPPROTO_TCP, option) for option in options]
    return bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) and max(seconds) <= 60


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="macOS has another name for the option")
@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("scheme", ["direct", "http", "socks5"])
def test_a_silent_connection_is_probed_well_within_four_minutes(scheme, secure):
    async def ask(network, url):
        async with network.async_client() as client:
            return probing(await client.get(url))

    authority = trustme.CA()
    server = Server(lambda request: Reply(200), serving(authority) if secure else None)
    with server, Proxy(scheme) as proxy, authority.cert_pem.tempfile() as path:
        network = Network.of({"SSL_CERT_FILE": path, "all_proxy": "" if scheme == "direct" else proxy.url})
        with network.blocking_client() as client:
            assert probing(client.get(server.url))
        assert asyncio.run(ask(network, server.url))
        assert len(proxy.hosts) == (0 if scheme == "direct" else 2)
