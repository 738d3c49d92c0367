"""A long list becomes JSON a slice at a time, and the bytes are the same as in one go."""

import json

import pytest

from llmplug import Client, InvalidRequestError

HELLO = {"choices": [{"message": {"content": "Hello"}}]}


@pytest.mark.parametrize("length", [0, 1, 255, 256, 257, 512, 513, 1000])
@pytest.mark.parametrize("name", ["items", "tools", 'a "]" é'])
def test_every_item_is_sent(server, name, length):
    server.play(HELLO)
    items = [[[n], "]", {"é": "😀"}, []][n % 4] for n in range(length)]
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"{n}]"} for n in range(301)]
    Client("openai-chat:m", base_url=server.url).chat(messages, extra_body={name: items})
    wanted = {"model": "m", "messages": messages, name: items}
    assert server.last.body.decode() == json.dumps(wanted, ensure_ascii=False, separators=",:")


@pytest.mark.parametrize("last", [float("nan"), b"bytes"])
def test_a_late_item_that_is_not_json_stops_the_call(server, last):
    llm = Client("openai-chat:m", base_url=server.url)
    with pytest.raises(InvalidRequestError, match="can't be encoded"):
        llm.chat("Hi", extra_body={"items": [*range(600), last]})
    assert server.requests == []
