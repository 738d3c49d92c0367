"""Builds pyreqwest's clients, each of which is a pool of connections with fixed settings."""

import contextlib
import functools
import os
import sys
from collections.abc import AsyncGenerator, Callable
from datetime import timedelta
from typing import NamedTuple

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.proxy import ProxyBuilder

from llmplug import ConfigurationError
from llmplug.plugin import OutgoingRequest
from llmplug_reqwest._failures import causes
from llmplug_reqwest._requests import Requests, duration

MAX_CALLS_ON_A_LOOP = 1000

_MAX_POOLS = 16
_IDLE = timedelta(seconds=30)
# Routers drop a connection that is idle for a few minutes, as one is while a model thinks.
_KEEP_ALIVE = timedelta(seconds=60)
# When both limits are the same, a failure to connect must be reported as that. Its timer starts
# after the other, by tens of milliseconds on a busy machine.
_AFTER_CONNECT_TIMEOUT = timedelta(milliseconds=150)
_PROXY_SCHEMES = ("http://", "https://", "socks5://", "socks5h://")


class Settings(NamedTuple):
    """What reqwest fixes for a whole client. Requests that differ in these can't share one."""

    secure: bool
    proxy: str | None
    timeout: timedelta
    connect_timeout: timedelta
    certificate: tuple[str, str, int] | None
    """The paths of a client certificate and its key, and when the first was written."""


class Pool:
    """One client. Its connections close when it is dropped, each as soon as it is free."""

    def __init__(self, settings: Settings) -> None:
        self.requests = Requests(_client(settings))
        self.idle = 0
        """An estimate, since reqwest doesn't say whether a request's connection was used before."""


class Pools:
    """The pools for blocking calls, or for one event loop."""

    def __init__(self) -> None:
        self._pools: dict[Settings, Pool] = {}

    def pool_for(self, request: OutgoingRequest) -> Pool:
        dated = request.certificate and _dated(*request.certificate)
        settings = _settings(
            request.url[:6], request.proxy, request.timeout, request.connect_timeout, dated
        )
        if (pool := self._pools.get(settings)) is None:
            if len(self._pools) >= _MAX_POOLS:
                self.close()
            pool = self._pools.setdefault(settings, Pool(settings))
        return pool

    def close(self) -> None:
        self._pools = {}


class LoopPools(Pools):
    """The pools of one event loop, which close when it ends."""

    def __init__(self) -> None:
        import asyncio

        super().__init__()
        # reqwest's own limit would still send a request that was cancelled while it waited.
        self.slots = asyncio.Semaphore(MAX_CALLS_ON_A_LOOP)


async def until_loop_ends(close: Callable[[], None]) -> AsyncGenerator[None, None]:
    """A loop closes its unfinished async generators before it ends, and gives no other notice."""
    try:
        yield
    finally:
        close()


@functools.lru_cache(maxsize=64)
def _settings(
    start: str,
    proxy: str | None,
    timeout: float,
    connect_timeout: float,
    certificate: tuple[str, str, int] | None,
) -> Settings:
    secure = start.lower() == "https:"
    return Settings(secure, proxy, _rounded(timeout), _rounded(connect_timeout), certificate)


def _rounded(seconds: float) -> timedelta:
    """Keep two digits, so that calls whose timeouts are computed still share connections."""
    return duration(float(f"{seconds:.2g}"))


def _dated(certificate: str, key: str) -> tuple[str, str, int]:
    """A renewed certificate needs new connections."""
    try:
        return certificate, key, os.stat(certificate).st_mtime_ns
    except OSError as error:
        raise _unusable_certificate(error) from None


def _client(settings: Settings) -> Client:
    # pyreqwest has two runtimes for the life of a process, and neither survives a fork. A child
    # takes the one that its parent left unused.
    for multithreaded in (False, True):
        builder = _builder(settings).runtime_multithreaded(multithreaded)
        try:
            return builder.build()
        except RuntimeError as error:
            if "fork" not in str(error):
                raise ConfigurationError(f"reqwest can't start: {error}") from None
        except ValueError as error:
            raise _unusable_tls(settings, error) from None
    raise ConfigurationError(
        "The reqwest transport can't run here: this process was forked twice, each time from one "
        "that had used it. Start processes with 'spawn' or 'forkserver', or use transport='httpx'.",
        setting="transport",
    )


def _builder(settings: Settings) -> ClientBuilder:
    builder = ClientBuilder().follow_redirects(False).no_proxy()
    # The core unpacks a body, a little at a time and within its size limits.
    builder.gzip(False).deflate(False).brotli(False).zstd(False)
    builder.connect_timeout(settings.connect_timeout)
    builder.read_timeout(settings.timeout + _AFTER_CONNECT_TIMEOUT)
    builder.pool_idle_timeout(_IDLE).tcp_keepalive(_KEEP_ALIVE).tcp_keepalive_interval(_KEEP_ALIVE)
    # reqwest would give up after 30 s without an acknowledgement, where the system waits on.
    builder.tcp_keepalive_retries(None)
    if sys.platform == "linux":
        builder.tcp_user_timeout(None)
    builder.http1_allow_obsolete_multiline_headers_in_responses(True)
    if settings.proxy is not None:
        builder.proxy(_proxy(settings.proxy))
    elif not settings.secure:
        # This client never speaks TLS, and so need not spend milliseconds loading certificates.
        builder.danger_accept_invalid_certs(True)
    if settings.certificate is not None:
        try:
            builder.identity_pem(b"\n".join(map(_read, settings.certificate[:2])))
        except (OSError, ValueError) as error:
            raise _unusable_certificate(error) from None
    return builder


def _proxy(url: str) -> ProxyBuilder:
    # reqwest passes over a proxy of any other scheme, and connects directly.
    if url.lower().startswith(_PROXY_SCHEMES):
        with contextlib.suppress(ValueError):
            return ProxyBuilder.all(url)
    raise ConfigurationError(
        "Can't use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. It must be an http://, "
        "https:// or socks5:// URL."
    )


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _unusable_certificate(cause: object) -> ConfigurationError:
    return ConfigurationError(f"Can't load the client certificate: {cause}")


def _unusable_tls(settings: Settings, error: Exception) -> ConfigurationError:
    cause = ": ".join(causes(error))
    if settings.certificate is not None and "CA certificates" not in cause:
        return _unusable_certificate(cause)
    return ConfigurationError(
        f"Can't load the certificates of the system, SSL_CERT_FILE or SSL_CERT_DIR: {cause}"
    )
