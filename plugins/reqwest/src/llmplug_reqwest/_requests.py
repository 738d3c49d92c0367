"""Turns llmplug's requests into pyreqwest's."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from pyreqwest.request import RequestBody, StreamRequest

from llmplug import ConfigurationError
from llmplug.plugin import OutgoingRequest

if TYPE_CHECKING:
    from pyreqwest.client import Client

# The client must be the first to see that a deadline has passed.
_AFTER_DEADLINE = 0.05
_MAX_COPIED_BYTES = 64 * 1024


class Requests:
    """Builds one client's requests. Most differ only in their body, so the rest is copied."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._latest: tuple[object, StreamRequest] | None = None

    def build(self, outgoing: OutgoingRequest) -> StreamRequest:
        body, latest = outgoing.body, self._latest
        key = outgoing.method, outgoing.url, outgoing.headers, outgoing.deadline, not body
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._without_body(outgoing)
        return StreamRequest.from_request_and_body(latest[1], _converted(body) if body else None)

    def _without_body(self, outgoing: OutgoingRequest) -> StreamRequest:
        try:
            builder = self._client.request(outgoing.method, outgoing.url)
        except ValueError:
            raise ConfigurationError("base_url and the model don't make a valid URL.") from None
        try:
            builder.headers(outgoing.headers)
        except ValueError:
            raise ConfigurationError("A header's name or value is not allowed in HTTP.") from None
        if not outgoing.body and outgoing.method in ("POST", "PUT", "PATCH"):
            builder.header("content-length", "0")
        if outgoing.deadline is not None:
            # Nothing else can withdraw a request whose answer has not begun.
            builder.timeout(duration(outgoing.deadline + _AFTER_DEADLINE))
        # Any other limit holds chunks back until that many bytes have come.
        return builder.streamed_read_buffer_limit(0).build_streamed()


def _converted(body: bytes) -> RequestBody:
    if len(body) <= _MAX_COPIED_BYTES and body.isascii():
        # Text is copied. Bytes are borrowed, and Rust's thread needs the GIL to return them.
        return RequestBody.from_text(body.decode())
    return RequestBody.from_bytes(body)


def duration(seconds: float) -> timedelta:
    """Timers take no infinity."""
    return timedelta(seconds=min(seconds, 1e8))
