"""Carries a request on pyreqwest."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any

from pyreqwest.exceptions import PyreqwestError

from llmplug.plugin import Exchange, OutgoingRequest, Transport, TransportError
from llmplug_reqwest._blocking import Waiter
from llmplug_reqwest._body import Body
from llmplug_reqwest._failures import failure
from llmplug_reqwest._pools import LoopPools, Pool, Pools, until_loop_ends

if TYPE_CHECKING:
    import asyncio

    from pyreqwest.http import HeaderMap
    from pyreqwest.request import StreamRequest
    from pyreqwest.response import Response

# What a forked child was reading for its parent. To drop it would take the parent's locks.
_INHERITED: list[object] = []


class ReqwestTransport(Transport):
    """Sends requests with pyreqwest, a binding of Rust's reqwest, which uses less CPU than httpx.

    Choose it with `Client(..., transport="reqwest")`, or set LLMPLUG_TRANSPORT=reqwest.
    """

    def __init__(self) -> None:
        self._blocking = Pools()
        self._loops: dict[
            asyncio.AbstractEventLoop, tuple[LoopPools, AsyncGenerator[None, None]]
        ] = {}

    def exchange(self, request: OutgoingRequest) -> Exchange:
        return _ReqwestExchange(self, request)

    def close(self) -> None:
        self._blocking.close()

    async def aclose(self) -> None:
        import asyncio

        if entry := self._loops.pop(asyncio.get_running_loop(), None):
            await entry[1].aclose()

    async def _on_this_loop(self) -> LoopPools:
        import asyncio

        loop, loops = asyncio.get_running_loop(), self._loops
        if loop not in loops:
            for ended in [each for each in list(loops) if each.is_closed()]:
                loops.pop(ended, None)
            pools = LoopPools()
            keeper = until_loop_ends(pools.close)
            loops[loop] = pools, keeper
            await anext(keeper)
        return loops[loop][0]


class _ReqwestExchange(Exchange):
    """One request. The blocking methods run the same coroutines of pyreqwest's as the others."""

    def __init__(self, transport: ReqwestTransport, request: OutgoingRequest) -> None:
        self._transport = transport
        self._outgoing = request
        self._pid = os.getpid()
        self._waiter = Waiter()
        self._slots: asyncio.Semaphore | None = None
        self._pool: Pool | None = None
        self._opened: StreamRequest | None = None
        self._body: Body | None = None
        self._reused = False

    def open(self, seconds: float | None) -> None:
        request = self._build(self._transport._blocking)
        try:
            self._take(request, self._waiter.run(request.__aenter__(), seconds))
        except PyreqwestError as error:
            raise failure(error, reused=self._reused) from None

    async def aopen(self) -> None:
        pools = await self._transport._on_this_loop()
        await self._take_a_slot(pools.slots)
        request = self._build(pools)
        try:
            self._take(request, await request.__aenter__())
        except PyreqwestError as error:
            raise failure(error, reused=self._reused) from None

    def read(self, seconds: float | None) -> bytes | None:
        assert self._body is not None
        try:
            return self._body.read(seconds)
        except PyreqwestError as error:
            raise failure(error) from None

    async def aread(self) -> bytes | None:
        assert self._body is not None
        try:
            return await self._body.aread()
        except PyreqwestError as error:
            raise failure(error) from None

    def close(self) -> None:
        held = pool, request, body = self._pool, self._opened, self._body
        self._pool = self._opened = self._body = None
        if self._pid != os.getpid():
            _INHERITED.append(held)
        elif pool is not None and body is not None and not body.left:
            pool.idle += 1
        elif request is not None:
            # This only tells the runtime to stop reading, so there is nothing to wait for.
            with contextlib.suppress(TransportError):
                self._waiter.run(request.__aexit__(None, None, None), 0)

    async def aclose(self) -> None:
        if self._slots is not None:
            self._slots.release()
        self.close()

    async def _take_a_slot(self, slots: asyncio.Semaphore) -> None:
        import asyncio

        if slots.locked():
            try:
                async with asyncio.timeout(self._outgoing.timeout):
                    await slots.acquire()
            except TimeoutError:
                raise TransportError("busy") from None
        else:
            await slots.acquire()
        self._slots = slots

    def _build(self, pools: Pools) -> StreamRequest:
        outgoing = self._outgoing
        pool = self._pool = pools.pool_for(outgoing)
        if pool.idle > 0:
            pool.idle -= 1
            self._reused = True
        return pool.requests.build(outgoing)

    def _take(self, request: StreamRequest, response: Response) -> None:
        self._opened = request
        self.status, self.headers = response.status, _as_text(response.headers)
        self._body = Body(response.body_reader, self.headers, self._waiter)


def _as_text(headers: HeaderMap) -> dict[str, str]:
    """Join the values of a repeated header, and leave out one that pyreqwest can't decode."""
    try:
        found: dict[str, Any] = headers.dict_multi_value()
        if len(found) == len(headers):
            return found
    except ValueError:
        found = {}
    for name in headers:
        with contextlib.suppress(ValueError):
            found[name] = ", ".join(headers.getall(name))
    return found
