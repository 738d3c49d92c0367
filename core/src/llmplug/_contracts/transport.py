"""The interface between llmplug and an HTTP library."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, TypeAlias

from llmplug._dataclass import dataclass

Failure: TypeAlias = Literal[
    "connect", "certificate", "connect_timeout", "busy", "silence", "stale", "broken"
]


class TransportError(Exception):
    """The error that an `Exchange` raises. The client turns it into an `LLMError` with the host.

    `cause` is the HTTP library's own message. `failure` is one of these:

    - "connect": no connection could be made.
    - "certificate": the server's certificate couldn't be verified.
    - "connect_timeout": connecting took too long.
    - "busy": no connection in the pool became free in time.
    - "silence": the server sent nothing for the request's `timeout`, or `seconds` ran out.
    - "stale": a reused connection broke before any response. The client retries at once.
    - "broken": the connection broke at any other time, or the response isn't HTTP.
    """

    def __init__(self, failure: Failure, cause: str = "") -> None:
        super().__init__(failure, cause)
        self.failure = failure
        self.cause = cause


@dataclass(slots=True, kw_only=True, repr=False)
class OutgoingRequest:
    """An HTTP request for a transport to send as it is. Follow no redirects, and keep no cookies.

    If your transport adds credentials of its own, assign the final `url` and `headers` here, so
    that the client hides them in errors too.
    """

    method: str

    url: str
    """The full URL. Any user name and password have been moved to a header."""

    headers: Mapping[str, str]
    body: bytes

    timeout: float
    """The longest time to wait for the server's next bytes, in seconds."""

    connect_timeout: float
    """The longest time to wait for a connection, in seconds."""

    proxy: str | None
    """The URL of the proxy to use, or None to connect directly."""

    certificate: tuple[str, str] | None = None
    """The paths of a client certificate and its key, in PEM. The files may change on renewal."""

    deadline: float | None = None
    """The seconds left until the call's deadline, if it has one. A library that can't cancel a
    request can use this as its total timeout."""

    # The caller set no timeout, so the one on their own `http_client` applies.
    _timeout_is_default: bool = False


class Exchange(ABC):
    """One HTTP request and its response. The client uses it like this::

        try:
            exchange.open(seconds)
            while (chunk := exchange.read(seconds)) is not None:
                ...
        finally:
            exchange.close()

    An exchange is used through either the blocking methods or the async ones, never both. Unless
    `seconds` is None, a blocking method must return or raise within that time, even if the server
    keeps sending a byte at a time. An async method is cancelled instead. Raise `TransportError`
    when the network fails.
    """

    status: int
    """The response's status code. `open` sets it."""

    headers: Mapping[str, str]
    """The response's headers. `open` sets them, and the client looks them up in lower case."""

    @abstractmethod
    def open(self, seconds: float | None) -> None:
        """Send the request, wait for the response to begin, and set `status` and `headers`."""

    @abstractmethod
    def read(self, seconds: float | None) -> bytes | None:
        """Return the body's next bytes as soon as they arrive, or None at its end.

        Don't decompress them. The client does that.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the connection, or close it if the body is unread. Always called exactly once."""

    @abstractmethod
    async def aopen(self) -> None:
        """The async form of `open`."""

    @abstractmethod
    async def aread(self) -> bytes | None:
        """The async form of `read`."""

    @abstractmethod
    async def aclose(self) -> None:
        """The async form of `close`."""


class Transport(ABC):
    """The base class for sending llmplug's requests with another HTTP library.

    An instance holds one client's connections in one process. It is built without arguments, is
    shared by threads and event loops, and may be used again after it is closed. To give it a name
    for `Client(transport=...)`, add an entry point in the group `llmplug.transports`.

    The client chooses the proxy, decompresses the response and limits its size, enforces async
    deadlines, hides credentials, and makes a new transport after a fork.
    """

    loggers: tuple[str, ...] = ()
    """The loggers to which the library writes URLs or headers. llmplug hides credentials there."""

    @abstractmethod
    def exchange(self, request: OutgoingRequest) -> Exchange:
        """Return an exchange for the request. Nothing is sent until it is opened."""

    @abstractmethod
    def close(self) -> None:
        """Close the blocking connections, each as soon as it is free."""

    @abstractmethod
    async def aclose(self) -> None:
        """Close the running event loop's connections, each as soon as it is free."""
