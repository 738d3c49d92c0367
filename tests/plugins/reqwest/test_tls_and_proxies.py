"""Certificates and proxies, against a real TLS server."""

import os
import shutil
import ssl
import sys

import pytest

from llmplug import ConfigurationError, NetworkError
from llmplug_openai import ChatDialect, OpenAIChatProvider
from support.chat_wire import whole
from support.server import Reply, Server
from support.tls import Authority, TLSServer

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"), reason="needs Linux and openssl"
)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def secure(authority, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with TLSServer(authority) as running:
        yield running


@pytest.fixture
def trusted(authority, secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    return secure


def test_an_unknown_authority_is_refused_and_not_retried(connect, secure):
    with pytest.raises(NetworkError, match="certificate") as raised:
        connect("openai-chat:m", base_url=secure.url, max_retries=2).chat("?")
    assert (len(raised.value.attempts), secure.requests) == (1, [])


def test_a_certificate_for_another_name_is_refused(connect, trusted, authority):
    trusted.context.load_cert_chain(*authority.issue("llm.invalid"))
    with pytest.raises(NetworkError, match="not valid for name"):
        connect("openai-chat:m", base_url=trusted.url).chat("?")


def test_ssl_cert_file_names_the_authorities(connect, trusted):
    llm = connect("openai-chat:m", base_url=trusted.url)
    assert [llm.chat("?").text, llm.chat("?").text, trusted.accepted] == ["Hi", "Hi", 1]


def test_ssl_cert_dir_names_the_authorities(connect, secure, authority, tmp_path, monkeypatch):
    shutil.copy(authority.file, tmp_path / "0123abcd.0")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert connect("openai-chat:m", base_url=secure.url).chat("?").text == "Hi"


def test_a_missing_ssl_cert_file_is_named_and_plain_http_needs_none(
    connect, secure, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(ConfigurationError, match="SSL_CERT_FILE"):
        connect("openai-chat:m", base_url=secure.url).chat("?")
    server.play(whole())
    assert connect("openai-chat:m", base_url=server.url).chat("?").text == "Hi"


@pytest.fixture
def files(tmp_path):
    return tmp_path / "client.pem", tmp_path / "client.key"


@pytest.fixture
def certified(files):
    """A provider whose client certificate is in those files."""

    class Dialect(ChatDialect):
        def client_certificate(self):
            return str(files[0]), str(files[1])

    class Provider(OpenAIChatProvider):
        def make_dialect(self, endpoint):
            return Dialect(endpoint)

    return Provider()


def test_a_client_certificate_is_shown_and_so_is_its_renewal(
    connect, trusted, authority, files, certified
):
    trusted.context.verify_mode = ssl.CERT_REQUIRED
    llm = connect(certified, model="m", base_url=trusted.url)
    for written, name in enumerate(["old.invalid", "new.invalid"]):
        for issued, file in zip(authority.issue(name), files, strict=True):
            shutil.copy(issued, file)
        os.utime(files[0], (written, written))
        assert [llm.chat("?").text, llm.chat("?").text] == ["Hi", "Hi"]
        assert name in trusted.callers
    # One connection for each certificate, and the spare one that reqwest now and then opens.
    assert len(trusted.callers) <= 3


@pytest.mark.parametrize("fault", ["missing", "junk", "another's key"])
def test_an_unusable_client_certificate_is_named(
    connect, trusted, authority, files, certified, fault
):
    if fault != "missing":
        shutil.copy(authority.issue("a.invalid")[0], files[0])
        key = authority.issue("b.invalid")[1].read_bytes()
        files[1].write_bytes(b"junk" if fault == "junk" else key)
    with pytest.raises(ConfigurationError, match="client certificate"):
        connect(certified, model="m", base_url=trusted.url).chat("?")


def test_loopback_is_direct_whatever_the_variables_say(connect, server, monkeypatch):
    server.play(whole())
    with Server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "fe11::/16")
        assert connect("openai-chat:m", base_url=server.url).chat("?").text == "Hi"
    assert proxy.accepted == 0


def test_a_proxy_gets_its_login_but_not_the_key_of_an_https_call(connect, secure, server, through):
    server.play(Reply("", 403))
    through(server.url.replace("://", "://ann:pw@"))
    with pytest.raises(NetworkError, match="tunnel"):
        connect("openai-chat:m", base_url=secure.url, api_key="canary").chat("?")
    assert (server.last.method, f"https://{server.last.path}") == ("CONNECT", secure.url)
    assert server.last.headers["proxy-authorization"] == "Basic YW5uOnB3"
    assert "canary" not in str(server.last)
    assert secure.accepted == 0


def test_an_https_proxys_certificate_is_checked_for_a_plain_call_too(
    connect, secure, server, through
):
    through(secure.url)
    with pytest.raises(NetworkError, match="certificate"):
        connect("openai-chat:m", base_url=server.url).chat("?")


@pytest.mark.parametrize("proxy", ["ftp://ann:canary@127.0.0.1:1", "http://ann:canary@[::1"])
def test_an_unusable_proxy_raises_and_is_not_passed_over(connect, server, through, proxy):
    through(proxy)
    with pytest.raises(ConfigurationError, match="HTTPS_PROXY") as raised:
        connect("openai-chat:m", base_url=server.url).chat("?")
    assert "canary" not in str(raised.value)
    assert server.accepted == 0
