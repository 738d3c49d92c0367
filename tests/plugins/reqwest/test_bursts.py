"""Many chunks that arrive together, for which the reader spins instead of sleeping."""

import itertools
import json

import pytest

from llmplug import IncompleteResponseError, NetworkError
from llmplug_reqwest._blocking import Waiter
from support.chat_wire import chunk
from support.server import RawServer

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
WORDS = [f" {number}" for number in range(3000)]


def framed(*events):
    lines = (f"data: {json.dumps(event)}\n\n".encode() for event in events)
    return b"".join(b"%x\r\n%s\r\n" % (len(line), line) for line in lines)


BURST = HEAD + framed(*(chunk(content=word) for word in WORDS))
END = framed(chunk("stop")) + b"0\r\n\r\n"


def test_a_burst_arrives_whole_and_in_order(connect):
    with RawServer(lambda request: [BURST + END]) as server:
        llm = connect("openai-chat:m", base_url=server.url)
        assert llm.stream("?").finish_reason == "stop"
    assert [event.text for event in llm.events] == WORDS


def test_a_burst_that_is_cut_loses_nothing(connect):
    server = RawServer(lambda request: [BURST])
    with server, pytest.raises(IncompleteResponseError, match="broke") as raised:
        connect("openai-chat:m", base_url=server.url).stream("?")
    assert raised.value.partial.text == "".join(WORDS)


@pytest.mark.exhaustive
def test_the_end_of_a_burst_is_not_held_back_by_the_silence_after_it(connect, go_on):
    def then_silent(request):
        yield BURST
        go_on.wait(20)

    with RawServer(then_silent) as server, pytest.raises(NetworkError, match="silent") as raised:
        connect("openai-chat:m", base_url=server.url, timeout=1).stream("?")
    assert raised.value.partial.text == "".join(WORDS)


@pytest.mark.skipif(not Waiter.can_spin, reason="never spins")
def test_a_stream_of_pairs_seldom_spins(connect, go_on, monkeypatch):
    spins, spin = itertools.count(), Waiter.spin

    def counted(self, until):
        woken = spin(self, until)
        if not woken:
            next(spins)
        return woken

    def pairs(request):
        yield HEAD
        for _ in range(60):
            go_on.wait(0.002)
            yield framed(chunk(content="a"), chunk(content="b"))
        yield END

    monkeypatch.setattr(Waiter, "spin", counted)
    with RawServer(pairs) as server:
        assert connect("openai-chat:m", base_url=server.url).stream("?").text == "ab" * 60
    assert next(spins) < 25
