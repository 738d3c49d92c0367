"""Tells pyreqwest's coroutines which loop is running, without importing asyncio for it.

That import would be a fifth of a blocking program's time to its first reply. The coroutines look
up `asyncio.get_running_loop` once, at the first wait of any of them, and keep it. So where asyncio
is not loaded and there is no other thread to be misled, they are given ours, for that one step.
"""

import functools
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")


class _Lookup(threading.local):
    """Stands for `asyncio.get_running_loop`, and defers to it outside a blocking step."""

    loop: Any = None
    was_taken = False

    def __call__(self) -> Any:
        _Lookup.was_taken = True
        if self.loop is not None:
            return self.loop
        return _asyncio().get_running_loop()


_lookup = _Lookup()


def on_loop(loop: Any, function: Callable[[A], T], argument: A) -> T:
    """Call the function, with `loop` as the event loop of the coroutines that it runs."""
    if _Lookup.was_taken or ("asyncio" not in sys.modules and threading.active_count() == 1):
        return _with_our_lookup(loop, function, argument)
    asyncio = _asyncio()
    # A notebook makes blocking calls from inside a running loop.
    outer = asyncio._get_running_loop()
    try:
        asyncio._set_running_loop(loop)
        return function(argument)
    finally:
        asyncio._set_running_loop(outer)


@functools.cache
def _asyncio() -> Any:
    import asyncio

    return asyncio


def _with_our_lookup(loop: Any, function: Callable[[A], T], argument: A) -> T:
    try:
        _lookup.loop = loop
        if _Lookup.was_taken:
            return function(argument)
        stand_in = ModuleType("asyncio")
        vars(stand_in)["get_running_loop"] = _lookup
        try:
            sys.modules["asyncio"] = stand_in
            return function(argument)
        finally:
            del sys.modules["asyncio"]
    finally:
        _lookup.loop = None
