"""What goes out and what comes back. `nox -s reqwest` adds the core's own tests of the network."""

import gzip
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from llmplug import (
    Client,
    ConfigurationError,
    IncompleteResponseError,
    NetworkError,
    ProviderError,
)
from support.chat_wire import chunk, either, whole
from support.server import RawServer, Reply, sse, unused_url

ANSWER = b'{"choices": [{"message": {"content": "Hi"}}]}'


def raw(*headers, body=ANSWER):
    lines = [b"HTTP/1.1 200 OK", b"connection: close", b"content-length: %d" % len(body), *headers]
    return RawServer(lambda request: [b"\r\n".join([*lines, b"", body])])


def test_httpx_is_never_imported_nor_asyncio_until_it_is_used(server):
    server.play(either())
    program = f"""if True:
        import sys, llmplug
        llm = llmplug.Client("openai-chat:m", base_url={server.url!r})
        print(llm.chat("?").text, llm.stream("?").response.text)
        assert {{"asyncio", "logging"}}.isdisjoint(sys.modules)
        import asyncio
        print(asyncio.run(llmplug.AsyncClient(llm).chat("?")).text)
        print(sorted({{"httpx", "httpcore", "pyreqwest"}} & set(sys.modules)))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["Hi", "Hi", "Hi", "['pyreqwest']"], "")


def test_a_program_may_end_while_rusts_thread_is_still_waking_its_loop(server):
    server.play(either())
    program = f"""if True:
        import asyncio, time, llmplug

        class SlowToWake(asyncio.SelectorEventLoop):
            def call_soon_threadsafe(self, *arguments, **keywords):
                super().call_soon_threadsafe(*arguments, **keywords)
                time.sleep(0.1)

        class SlowToEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        asyncio.slow = SlowToEnd()
        llm = llmplug.AsyncClient("openai-chat:m", base_url={server.url!r})
        with asyncio.Runner(loop_factory=SlowToWake) as runner:
            print(runner.run(llm.chat("?")).text)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("Hi\n", "", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(("eager", "claims_a_gib"), [(None, False), ("1", True)])
def test_the_allocator_takes_little_memory_unless_the_user_says(server, eager, claims_a_gib):
    server.play(either())
    program = f"""if True:
        import os, llmplug
        llmplug.Client("openai-chat:m", base_url={server.url!r}).chat("?")
        print(open("/proc/self/status").read().split("VmData:")[1].split()[0], flush=True)
        os.system("echo ${{MIMALLOC_ARENA_EAGER_COMMIT-None}}")
    """
    environment = {name: value for name, value in os.environ.items() if "MIMALLOC" not in name}
    environment |= {"MIMALLOC_ARENA_EAGER_COMMIT": eager} if eager else {}
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment)
    kib, inherited = printed.split()
    assert (int(kib) > 1024 * 1024, inherited) == (claims_a_gib, str(eager))


def test_whole_streamed_and_failed_calls_share_one_connection(connect, server):
    server.play(Reply("wrong", 400), either())
    llm = connect("openai-chat:m", base_url=server.url)
    with pytest.raises(ProviderError, match="wrong"):
        llm.chat("?")
    assert [llm.stream("?", deadline=60).text, llm.chat("?").text] == ["Hi", "Hi"]
    assert server.accepted == 1
    llm.close()
    assert server.all_closed()


def test_calls_whose_timeouts_nearly_agree_share_a_connection(connect, server):
    server.play(whole())
    llm = connect("openai-chat:m", base_url=server.url)
    for timeout in (30, 29.9, 29.73):
        llm.chat("?", timeout=timeout)
    assert server.accepted == 1


def test_threads_get_their_own_answers_on_a_few_connections(server):
    server.play(lambda request: whole(request.json["messages"][-1]["content"]))
    prompts = [str(n) for n in range(200)]
    with Client("openai-chat:m", base_url=server.url) as llm, ThreadPoolExecutor(8) as threads:
        assert [reply.text for reply in threads.map(llm.chat, prompts)] == prompts
    assert server.accepted <= 24
    assert server.all_closed()


@pytest.mark.parametrize("text", ["plain", "så", "x" * 1_000_000], ids=len)
def test_a_body_arrives_whole_with_its_length(connect, server, text):
    server.play(lambda request: whole(request.json["messages"][-1]["content"]))
    assert connect("openai-chat:m", base_url=server.url).chat(text).text == text
    assert "transfer-encoding" not in server.last.headers


def test_the_path_that_bedrock_signs_is_the_one_that_is_sent(connect, server):
    server.play(Reply({"message": "No"}, 400))
    model = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0"
    for transport in ("httpx", "reqwest"):
        llm = connect(f"bedrock:{model}", base_url=server.url, api_key="k", transport=transport)
        with pytest.raises(ProviderError, match="No"):
            llm.chat("?")
    on_httpx, on_reqwest = server.requests
    assert on_reqwest.path == on_httpx.path
    assert "%3Ainference-profile%2Fus.amazon" in on_reqwest.path


def test_no_redirect_is_followed_and_no_cookie_kept(connect, server):
    server.play(Reply("", 307, {"location": "/elsewhere", "set-cookie": "a=b"}), whole())
    llm = connect("openai-chat:m", base_url=server.url)
    with pytest.raises(ProviderError, match="redirected"):
        llm.chat("?")
    llm.chat("?")
    assert [request.path for request in server.requests] == ["/chat/completions"] * 2
    assert not {"cookie", "accept-encoding"} & set(server.last.headers)


def test_gzip_is_unpacked_once_and_twice_is_refused(connect):
    packed, header = gzip.compress(ANSWER), b"content-encoding: gzip"
    with raw(header, body=packed) as server:
        assert connect("openai-chat:m", base_url=server.url).chat("?").text == "Hi"
    with raw(header, header, body=gzip.compress(packed)) as server:
        llm = connect("openai-chat:m", base_url=server.url)
        with pytest.raises(ProviderError, match="not asked for"):
            llm.chat("?")


def test_a_header_that_is_not_ascii_is_passed_over(connect):
    with raw(b"x-note: caf\xe9", b"x-request-id: r1") as server:
        assert connect("openai-chat:m", base_url=server.url).chat("?").request_id == "r1"


def test_what_arrived_just_before_a_cut_is_kept(connect, server):
    server.play(sse(*[chunk(content="x")] * 50, cut=True))
    with pytest.raises(IncompleteResponseError, match="broke") as raised:
        connect("openai-chat:m", base_url=server.url).stream("?")
    assert raised.value.partial.text == "x" * 50


def test_a_connection_that_was_never_made_is_told_from_one_that_broke(connect):
    with pytest.raises(NetworkError, match=r"Can't connect.*refused"):
        connect("openai-chat:timeout", base_url=f"{unused_url()}/timed out").chat("?")
    with RawServer(lambda request: []) as server, pytest.raises(NetworkError, match="broke"):
        connect("openai-chat:m", base_url=server.url).chat("?")


def test_nothing_of_one_request_is_sent_with_the_next(connect, server):
    server.play(whole(), whole(), whole(), {"data": []}, whole())
    llm = connect("openai-chat:m", base_url=server.url)
    llm.chat("First")
    llm.chat("The second", extra_headers={"x-tag": "2"})
    llm.chat("3")
    llm.list_models()
    llm.chat("Last")
    sent = [(each.method, each.path, each.headers.get("x-tag")) for each in server.requests]
    plain, tagged = (("POST", "/chat/completions", tag) for tag in (None, "2"))
    assert sent == [plain, tagged, plain, ("GET", "/models", None), plain]
    prompts = [each.json["messages"][0]["content"] for each in server.requests if each.body]
    assert prompts == ["First", "The second", "3", "Last"]


@pytest.mark.exhaustive
def test_one_calls_deadline_does_not_end_the_next(connect, server, go_on):
    server.play(whole(), lambda request: (go_on.wait(1.3), whole())[1])
    llm = connect("openai-chat:m", base_url=server.url)
    assert llm.chat("?", deadline=1).text == llm.chat("?").text == "Hi"


def test_a_used_connection_that_breaks_is_retried_without_a_wait(connect, server):
    def hang_up(request):
        raise ConnectionError

    server.play(whole(), hang_up)
    llm = connect("openai-chat:m", base_url=server.url)
    llm.chat("?")
    waits = []
    for _ in range(2):
        with pytest.raises(NetworkError, match="broke") as raised:
            llm.chat("?")
        waits.append(raised.value.retry_after)
    assert waits == [0, None]


def test_a_url_that_reqwest_cannot_read_is_a_mistake_in_the_settings(connect):
    with pytest.raises(ConfigurationError, match="URL"):
        connect("openai-chat:m", base_url="http://127.0.0.1.999:1").chat("?")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the socket in /proc")
def test_connections_use_tcp_keep_alive(connect, server):
    server.play(whole())
    connect("openai-chat:m", base_url=server.url).chat("?")
    [theirs] = server.open
    found = []
    for descriptor in list(Path("/proc/self/fd").iterdir()):
        if descriptor.is_socket():
            with socket.socket(fileno=os.dup(int(descriptor.name))) as each:
                if each.getsockname() == theirs.getpeername():
                    found.append(each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
                    found.append(each.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE))
    assert found == [1, 60]
