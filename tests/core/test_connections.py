"""Connections are reused, freed, and kept apart between loops and processes."""

import asyncio
import contextlib
import gc
import os
import pickle
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from llmplug import (
    AsyncClient,
    Client,
    ConfigurationError,
    IncompleteResponseError,
    NetworkError,
    ProviderError,
)
from support.chat_wire import chunk, either, whole
from support.server import Reply, Server, sse


def echo(request):
    return whole(request.json["messages"][-1]["content"])


def test_whole_streamed_and_failed_calls_share_one_connection(connect, server):
    server.play(Reply("wrong", 400), either())
    llm = connect("openai-chat:m", base_url=server.url)
    with pytest.raises(Exception, match="wrong"):
        llm.stream("Hi")
    assert [ask("Hi").text for ask in (llm.stream, llm.chat, llm.stream)] == ["Hi"] * 3
    assert server.accepted == 1
    llm.close()
    assert server.all_closed()
    assert llm.chat("Hi").text == "Hi"


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("size", [65_000, 65_536, 1_000_000])
def test_a_large_body_arrives_whole_with_its_length_each_time_it_is_sent(size, connect, server):
    text = "".join(map(str, range(size)))[:size]
    server.play(Reply({}, 503, {"retry-after": "0"}), echo)
    assert connect("openai-chat:m", base_url=server.url, max_retries=1).chat(text).text == text
    first, second = server.requests
    assert first.body == second.body
    assert "transfer-encoding" not in first.headers


def test_a_large_body_reaches_httpx_in_pieces_and_its_hooks_can_read_it(server):
    seen = []
    server.play(whole())
    hooks = {"request": [lambda request: seen.append((list(request.stream), request.content))]}
    with httpx.Client(event_hooks=hooks) as http:
        Client("openai-chat:m", base_url=server.url, http_client=http).chat("x" * 1_000_000)
    [(pieces, content)] = seen
    assert max(map(len, pieces)) == 65_536
    assert b"".join(pieces) == content == server.last.body


def test_events_arrive_before_the_stream_ends_and_leaving_frees_the_connection(server):
    server.play(sse(chunk(content="One"), held=True), whole())
    with Client("openai-chat:m", base_url=server.url) as llm:
        with llm.stream("Hi") as stream:
            assert next(stream.text()) == "One"
        assert server.all_closed()
        with pytest.raises(IncompleteResponseError, match="closed") as raised:
            _ = stream.response
        assert raised.value.partial.text == "One"
        assert llm.chat("Hi").text == "Hi"


def test_cancelling_a_call_frees_its_connection(server):
    server.play(sse(chunk(content="One"), held=True), whole())

    async def scenario():
        async with AsyncClient("openai-chat:m", base_url=server.url) as llm:
            stream = llm.stream("Hi")
            await anext(stream)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.01)
            assert await asyncio.to_thread(server.all_closed)
            return await llm.chat("Hi")

    assert asyncio.run(scenario()).text == "Hi"


def test_clients_and_streams_left_unclosed_leak_nothing(server):
    server.play(either("Hello"))

    async def careless():
        llm = AsyncClient("openai-chat:m", base_url=server.url)
        await llm.chat("Hi")
        await anext(llm.stream("Hi"))
        await llm.chat("Hi")

    Client("openai-chat:m", base_url=server.url).chat("Hi")
    next(Client("openai-chat:m", base_url=server.url).stream("Hi"))
    asyncio.run(careless())
    gc.collect()
    assert server.all_closed()


def test_one_async_client_serves_many_tasks_on_one_loop_after_another(server):
    server.play(echo)
    llm = AsyncClient("openai-chat:m", base_url=server.url)
    prompts = [str(n) for n in range(30)]

    async def all_at_once():
        return [reply.text for reply in await asyncio.gather(*map(llm.chat, prompts))]

    for _ in range(2):
        assert asyncio.run(all_at_once()) == prompts
        assert server.all_closed()


def test_threads_share_a_client(server):
    server.play(echo)
    prompts = [str(n) for n in range(80)]
    with Client("openai-chat:m", base_url=server.url) as llm, ThreadPoolExecutor(8) as threads:
        assert [reply.text for reply in threads.map(llm.chat, prompts)] == prompts
    assert server.accepted <= 8


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_opens_its_own_connection(server):
    server.play(echo)
    with Client("openai-chat:m", base_url=server.url) as llm:
        llm.chat("parent")
        if (child := os.fork()) == 0:
            try:
                llm.chat("child", timeout=10)
                llm.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert llm.chat("parent").text == "parent"
    assert [request.connection for request in server.requests] == [1, 2, 1]


def test_a_pickled_client_keeps_its_settings_but_no_key_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.play(whole())
    with Client("openai-chat:m", seed=3) as llm:
        llm.chat("Hi")
        pickled = pickle.dumps(llm)
    assert b"canary-key" not in pickled
    with pickle.loads(pickled) as loaded:
        loaded.chat("Hi")
    assert server.last.json["seed"] == 3


def test_the_callers_own_http_client_is_used_and_left_open(server):
    server.play(either())

    async def scenario():
        async with httpx.AsyncClient(headers={"x-mine": "2"}) as mine:
            async with AsyncClient("openai-chat:m", base_url=server.url, http_client=mine) as llm:
                await llm.chat("Hi")
            assert not mine.is_closed

    with httpx.Client(headers={"x-mine": "1"}) as mine:
        with Client("openai-chat:m", base_url=server.url, http_client=mine) as llm:
            assert llm.stream("Hi").response.text == "Hi"
        assert not mine.is_closed
        with pytest.raises(ConfigurationError, match=r"httpx\.AsyncClient"):
            asyncio.run(
                AsyncClient("openai-chat:m", base_url=server.url, http_client=mine).chat("Hi")
            )
    asyncio.run(scenario())
    assert [request.headers["x-mine"] for request in server.requests] == ["1", "2"]


def test_proxy_variables_are_followed_except_for_loopback(connect, server, monkeypatch):
    server.play(whole("direct"))
    with Server() as proxy:
        proxy.play(whole("proxied"))
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "fe11::/16,[::1]")
        assert connect("openai-chat:m", base_url=server.url).chat("Hi").text == "direct"
        assert connect("openai-chat:m", base_url="http://llm.invalid").chat("Hi").text == "proxied"
        assert proxy.last.path == "http://llm.invalid/chat/completions"


def test_a_base_url_keeps_its_path_query_and_login(connect, server):
    server.play(whole())
    url = server.url.replace("://", "://ann:pw@") + "/v1/?version=2"
    connect("openai-chat:m", base_url=url).chat("Hi")
    assert server.last.path == "/v1/chat/completions?version=2"
    assert server.last.headers["authorization"] == "Basic YW5uOnB3"


def test_a_call_cancelled_at_any_moment_leaves_the_client_working(server):
    server.play(echo)

    async def scenario():
        async with AsyncClient("openai-chat:m", base_url=server.url, max_retries=0) as llm:
            await llm.chat("warm")
            for turns in range(120):
                call = asyncio.create_task(llm.chat("cancelled"))
                for _ in range(turns % 60):
                    await asyncio.sleep(0)
                    time.sleep(0.0001)
                call.cancel()
                await asyncio.wait([call])
                assert (await llm.chat("next", timeout=5)).text == "next"

    asyncio.run(scenario())
    gc.collect()


def test_a_stream_that_was_interrupted_does_not_end_as_if_complete(server):
    go_on = threading.Event()
    server.play(sse(chunk(content="One"), go_on, chunk("stop", content="two")))

    async def scenario():
        stream = AsyncClient("openai-chat:m", base_url=server.url).stream("Hi")
        await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        go_on.set()
        await anext(stream)

    with pytest.raises(IncompleteResponseError, match="interrupted") as raised:
        asyncio.run(scenario())
    assert raised.value.partial.text == "One"


def test_credentials_for_one_url_do_not_follow_a_client_to_another(server):
    server.play(whole())
    first = Client("openai-chat:m", api_key="mine", extra_headers={"x-token": "mine"})
    with Client(first, base_url=server.url) as second:
        second.chat("Hi")
    assert "mine" not in str(server.last.headers)


def test_a_pool_of_two_outlasts_every_way_in_which_a_call_can_end(connect, server, monkeypatch):
    monkeypatch.setattr("llmplug._transport.pool.MAX_CONNECTIONS", 2)
    llm = connect("openai-chat:m", base_url=server.url, timeout=10)
    cut = sse(chunk(content="One"), cut=True)
    for reply in (Reply("no", 500), Reply("data: junk\n\n"), Reply("", 307), cut):
        server.play(reply)
        for _ in range(3):
            with pytest.raises(ProviderError) as raised:
                llm.stream("Hi")
            assert "free connection" not in str(raised.value)
    server.play(either())
    assert [llm.stream("Hi").text for _ in range(3)] == ["Hi"] * 3


def test_a_pool_of_two_outlasts_streams_that_are_left_or_cancelled(server, monkeypatch):
    monkeypatch.setattr("llmplug._transport.pool.MAX_CONNECTIONS", 2)
    go_on = threading.Event()
    server.play(sse(chunk(content="One"), go_on))

    async def scenario():
        llm = AsyncClient("openai-chat:m", base_url=server.url, timeout=10, max_retries=0)
        for _ in range(3):
            async with llm.stream("Hi") as stream:
                assert (await anext(stream)).text == "One"
            await anext(stream := llm.stream("Hi"))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.001)

    asyncio.run(scenario())
    with Client("openai-chat:m", base_url=server.url, timeout=10, max_retries=0) as llm:
        for _ in range(3):
            assert next(llm.stream("Hi")).text == "One"
    go_on.set()


def test_https_goes_through_its_proxy_which_never_sees_the_key(connect, server, monkeypatch):
    # Tests reach only loopback, which would otherwise be direct.
    monkeypatch.setattr("llmplug._backends.proxies._is_direct", lambda *arguments: False)
    with Server() as proxy:
        proxy.play(Reply("", 403))
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "fe11::/16")
        url = server.url.replace("http:", "https:")
        with pytest.raises(NetworkError, match="403"):
            connect("openai-chat:m", base_url=url, api_key="canary").chat("Hi")
        assert (proxy.last.method, f"https://{proxy.last.path}") == ("CONNECT", url)
        assert "canary" not in str(proxy.last)
    assert server.accepted == 0


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_call_cancelled_while_it_connects_closes_its_socket(scheme):
    async def scenario(url):
        llm = AsyncClient("openai-chat:m", base_url=url, max_retries=0)
        for turns in range(40):
            call = asyncio.create_task(llm.chat("Hi"))
            for _ in range(turns):
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])
            assert call.cancelled()

    # It accepts nothing until the end, so no handshake and no request is ever answered.
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        gc.disable()
        try:
            asyncio.run(scenario(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"))
            closed = [is_closed_by_its_peer(each) for each in waiting_at(silent)]
        finally:
            gc.enable()
    gc.collect()
    assert len(closed) > 10
    assert all(closed), closed


def waiting_at(listener):
    listener.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            yield listener.accept()[0]


def is_closed_by_its_peer(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        connection.settimeout(0.5)
        try:
            while connection.recv(2**16):
                pass
        except TimeoutError:
            return False
    return True
