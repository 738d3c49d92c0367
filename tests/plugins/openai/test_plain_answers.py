"""A reply that holds only text is read by a shortcut, which gives what the long way does."""

import copy

import pytest

from llmplug import Client, LLMError
from support.recordings import each, reply_of

pytestmark = pytest.mark.filterwarnings("ignore::llmplug.AdjustmentWarning")

PLAIN = {
    "id": "reply-1",
    "object": "chat.completion",
    "model": "m-2026",
    "service_tier": "flex",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "content": "Hi", "refusal": None, "annotations": []},
            "finish_reason": "stop",
        }
    ],
    "usage": {"prompt_tokens": 3, "completion_tokens": 2},
}
CALL = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
CHANGES = {
    "reply": [
        *({}, {"usage": None}, {"usage": "x"}, {"object": "error"}, {"error": "No"}, {"id": 5}),
        *({"success": False}, {"citations": ["https://a.example"]}, {"choices": []}),
    ],
    "choice": [
        *({"finish_reason": each} for each in ("length", "error", "STOP", None)),
        *({"index": 1}, {"error": {"message": "No"}}, {"usage": {"prompt_tokens": 9}}),
        *({"native_finish_reason": "MALFORMED_FUNCTION_CALL"}, {"message": "Hi"}),
    ],
    "message": [
        *({"content": each} for each in ("", " \n", None, ["Hi"], "a\ud800", "1 < 2")),
        *({"content": each} for each in (" <think>Hm</think>Hi", "Hm</think>Hi")),
        *({"refusal": "No"}, {"tool_calls": [CALL]}, {"reasoning": "Hm"}, {"tool_calls": []}),
    ],
}


def assert_both_ways_agree(server, reply):
    def outcome(**options):
        try:
            reply = llm.chat("?", **options)
        except LLMError as error:
            return type(error), error.message
        return reply, reply.parts, reply.raw

    server.play(reply)
    with Client("openai-chat:m", base_url=server.url, max_retries=0) as llm:
        # This is the default, but any value of the option turns the shortcut off.
        assert outcome() == outcome(think_tags=True)


@pytest.mark.parametrize(
    ("place", "change"), [(place, each) for place in CHANGES for each in CHANGES[place]], ids=ascii
)
def test_a_reply_that_is_nearly_plain(server, place, change):
    reply = copy.deepcopy(PLAIN)
    choice = reply["choices"][0]
    {"reply": reply, "choice": choice, "message": choice["message"]}[place].update(change)
    assert_both_ways_agree(server, reply)


@pytest.mark.sampled(one_in=25)
@each("openai-chat", where=lambda exchange: not exchange["stream"])
def test_a_recorded_reply(server, exchange):
    assert_both_ways_agree(server, reply_of(exchange))
