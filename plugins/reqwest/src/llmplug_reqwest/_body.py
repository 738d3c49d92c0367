"""Reads a response's body, in as few steps as possible.

Rust's thread hands over one HTTP chunk at a time, and sleeps when two are waiting. In a burst, the
two threads would wake each other for every two chunks, which costs more than all the rest of the
work. So when a burst has begun, the reader spins for a moment instead of sleeping.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pyreqwest.exceptions import PyreqwestError

from llmplug_reqwest._blocking import PENDING, Waiter, step
from llmplug_reqwest._loop_lookup import on_loop

if TYPE_CHECKING:
    from pyreqwest.bytes import Bytes
    from pyreqwest.response import ResponseBodyReader

_MAX_JOINED_BYTES = 64 * 1024
_MAX_JOINED_CHUNKS = 256
_WAITING_IN_A_BURST = 2

# In seconds. Spinning is paid for from a credit, which grows by what each joined chunk saves, so a
# stream without long bursts seldom spins. Each read adds a little, so that it is tried again.
_LONGEST_SPIN = 100e-6
_SAVED_PER_CHUNK = 15e-6
_ADDED_PER_READ = 5e-6
_MOST_CREDIT = 1000e-6


class Body:
    """Joins the chunks that have already arrived, and never sleeps for another."""

    def __init__(
        self, reader: ResponseBodyReader, headers: Mapping[str, str], waiter: Waiter
    ) -> None:
        self._read_chunk = reader.read_chunk
        self._waiter = waiter
        self._error: PyreqwestError | None = None
        self._credit = _MOST_CREDIT
        stated = "" if "transfer-encoding" in headers else headers.get("content-length", "")
        self.left = int(stated) if stated.isdecimal() else -1
        """The bytes that are still to come. Negative while that is unknown."""

    def read(self, seconds: float | None) -> bytes | None:
        if self._has_ended():
            return None
        return self._joined(self._waiter.run(self._read_chunk(), seconds))

    async def aread(self) -> bytes | None:
        return None if self._has_ended() else self._joined(await self._read_chunk())

    def _has_ended(self) -> bool:
        if self._error is not None:
            raise self._error
        return not self.left

    def _joined(self, first: Bytes | None) -> bytes | None:
        if first is None or len(first) == self.left:
            self.left = 0
            return None if first is None else first.to_bytes()
        chunks = [first]
        try:
            on_loop(self._waiter, self._add_following, chunks)
        except PyreqwestError as error:
            # What came before it is handed over first.
            self._error = error.with_traceback(None)
        saved = _SAVED_PER_CHUNK * max(len(chunks) - _WAITING_IN_A_BURST, 0)
        self._credit = min(self._credit + saved + _ADDED_PER_READ, _MOST_CREDIT)
        joined = b"".join(chunks)
        self.left = self.left and self.left - len(joined)
        return joined

    def _add_following(self, chunks: list[Bytes]) -> None:
        reading = self._read_on(chunks)
        try:
            while step(reading) is PENDING and self._spin(len(chunks)):
                pass
        finally:
            # Even after Ctrl-C, since one that is waiting holds its reader's lock.
            reading.close()

    async def _read_on(self, chunks: list[Bytes]) -> None:
        """This loop must be quicker than Rust's thread, which otherwise goes back to sleep."""
        most = min(self.left, _MAX_JOINED_BYTES) if self.left > 0 else _MAX_JOINED_BYTES
        size, read_chunk = len(chunks[0]), self._read_chunk
        while size < most and len(chunks) < _MAX_JOINED_CHUNKS:
            if (chunk := await read_chunk()) is None:
                self.left = 0
                return
            chunks.append(chunk)
            size += len(chunk)

    def _spin(self, joined: int) -> bool:
        if joined < _WAITING_IN_A_BURST or self._credit <= 0 or not self._waiter.can_spin:
            return False
        began = time.perf_counter()
        woken = self._waiter.spin(began + _LONGEST_SPIN)
        self._credit -= time.perf_counter() - began
        return woken
