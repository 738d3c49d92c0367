"""Runs pyreqwest's coroutines from blocking code.

Its own blocking client waits inside Rust, where neither Ctrl-C nor a deadline can end the wait.
Its coroutines need very little of an event loop: a future, and a call when they can go on.
"""

import queue
import select
import sys
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from llmplug.plugin import TransportError
from llmplug_reqwest._loop_lookup import on_loop

T = TypeVar("T")

PENDING: Any = object()
"""What `step` returns for a coroutine that has to wait."""

_LONGEST_WAIT = 1e6


def step(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run the coroutine until it has to wait. Return its result, or `PENDING`."""
    try:
        while coroutine.send(None) is None:
            pass
    except StopIteration as stop:
        result: T = stop.value
        return result
    return PENDING  # type: ignore[no-any-return]


class Waiter:
    """Stands in for an event loop, for one coroutine at a time."""

    # There, `select` needs a socket.
    can_spin = sys.platform != "win32"
    _for_ever: float | None = None

    def __init__(self) -> None:
        # Not an Event, whose lock Ctrl-C can leave held.
        self._wakes: queue.SimpleQueue[object] = queue.SimpleQueue()
        # Rust's thread calls this with two arguments. It is slow to enter Python code.
        self.call_soon_threadsafe: Callable[..., object] = self._wakes.put
        if "gevent" in sys.modules and queue.SimpleQueue.__module__.startswith("gevent"):
            # gevent's queue may be used only on its own thread.
            hub = sys.modules["gevent"].get_hub()
            self.call_soon_threadsafe = partial(hub.loop.run_callback_threadsafe, self._wakes.put)
            self.can_spin = False
            # gevent takes a wait without a limit for a deadlock, since it can't see Rust's thread.
            self._for_ever = _LONGEST_WAIT

    def run(self, coroutine: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """Return the coroutine's result. It is dropped if that takes longer than `seconds`."""
        end = None if seconds is None else time.monotonic() + min(seconds, _LONGEST_WAIT)
        try:
            while (result := on_loop(self, step, coroutine)) is PENDING:
                left = self._for_ever if end is None else max(end - time.monotonic(), 0)
                self._wakes.get(True, left)
        except BaseException as error:
            coroutine.close()
            if isinstance(error, queue.Empty):
                raise TransportError("silence") from None
            raise
        return result

    def spin(self, until: float) -> bool:
        """Wait for a wake without sleeping, and say whether one came."""
        while self._wakes.empty():
            if time.perf_counter() > until:
                return False
            # This frees the GIL, which Rust's thread needs to wake us.
            select.select((), (), (), 0)
        self._wakes.get()
        return True

    def create_future(self) -> object:
        """A coroutine only iterates over this, and yields what it gives."""
        return (True,)
