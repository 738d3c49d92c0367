"""Stream filters, the ends of parts, and the JSON form of events."""

import json
import threading

import pydantic
import pytest

from llmplug import (
    Client,
    ConfigurationError,
    IncompleteResponseError,
    LLMError,
    LLMResponse,
    Message,
    OutputError,
    PartEnd,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallResult,
    ToolCallStart,
    hookimpl,
)
from llmplug.plugin import StreamFilter
from support.chat_wire import call, chunk, either, streamed, whole
from support.server import Reply, sse


class With:
    """An extension that gives each call a new filter."""

    def __init__(self, make):
        self.make = make

    @hookimpl
    def llmplug_wrap_call(self, call):
        self.reply = yield call.proceed(filter=self.make())
        return self.reply


class Replace(StreamFilter):
    """Holds each part's text until the part ends."""

    def __init__(self, old="<A>", new="Ann"):
        self.old, self.new, self.held = old, new, {}

    def feed(self, event):
        if isinstance(event, TextDelta | ReasoningDelta):
            self.held[type(event)] = self.held.get(type(event), "") + event.text
        elif isinstance(event, ToolCallDelta):
            self.held[event.id] = self.held.get(event.id, "") + event.arguments
        else:
            yield from self.flush() if isinstance(event, PartEnd) else ()
            yield event

    def flush(self):
        held, self.held = self.held, {}
        for key, text in held.items():
            text = text.replace(self.old, self.new)
            yield ToolCallDelta(key, text) if isinstance(key, str) else key(text)


class HoldAll(StreamFilter):
    def __init__(self):
        self.held = []

    def feed(self, event):
        self.held.append(event)
        return []

    def flush(self):
        return self.held


def only(keep):
    return type("Only", (StreamFilter,), {"feed": lambda self, e: [e] if keep(e) else []})


@pytest.fixture
def llm(connect, server):
    def make(*filters, extensions=(), **settings):
        extensions = [*map(With, filters), *extensions]
        return connect("openai-chat:m", base_url=server.url, extensions=extensions, **settings)

    return make


def shown(client):
    return "".join(each.text for each in client.events if isinstance(each, TextDelta))


@pytest.mark.parametrize("method", ["chat", "stream"])
def test_the_reply_is_built_from_what_is_let_through(llm, server, method):
    server.play(either("Hi <A>!"))
    client = llm(Replace)
    reply = getattr(client, method)("?")
    assert (reply.text, reply.message, reply.raw) == (
        "Hi Ann!",
        Message("assistant", "Hi Ann!"),
        None,
    )
    assert reply.usage["total_tokens"] == 10
    assert client.events == ([TextDelta("Hi Ann!")] if method == "stream" else [])


def test_filters_apply_from_the_innermost_outwards(llm, server):
    server.play(either("a"))
    client = llm(lambda: Replace("b", "c"), HoldAll, lambda: Replace("a", "b"))
    assert client.stream("?").text == shown(client) == client.chat("?").text == "c"


def test_text_that_comes_only_in_flush_joins_the_last_part(llm, server):
    class Sign(StreamFilter):
        def flush(self):
            return [TextDelta(" Bye.")]

    server.play(either("Hi."))
    client = llm(Sign)
    assert client.stream("?").parts == [Text("Hi. Bye.")]
    assert shown(client) == "Hi. Bye."


def test_a_tool_runs_with_the_arguments_that_were_let_through(llm, server):
    def greet(name: str):
        return f"Greeted {name}"

    first, rest = call(name="greet", arguments='{"name": "<', index=0), {"arguments": 'A>"}'}
    pieces = [chunk(tool_calls=[first]), chunk(tool_calls=[{"index": 0, "function": rest}])]
    server.play(sse(*pieces, chunk("tool_calls")), streamed("Done"))
    client = llm(Replace)
    result = client.run_stream("?", [greet])
    assert result.messages[2].text == "Greeted Ann"
    assert [e.call.arguments for e in client.events if type(e) is ToolCallEnd] == [{"name": "Ann"}]


@pytest.mark.parametrize("method", ["chat", "stream"])
def test_a_call_that_is_dropped_or_broken_is_not_runnable(llm, server, method):
    events = sse(chunk("tool_calls", content="Hm", tool_calls=[call(index=0)]))
    server.play(events if method == "stream" else whole("Hm", tool_calls=[call()]))
    no_calls = only(lambda event: not isinstance(event, ToolCallStart | ToolCallDelta))
    dropped = getattr(llm(no_calls), method)("?")
    assert (dropped.parts, dropped.finish_reason) == ([Text("Hm")], "stop")
    no_arguments = only(lambda event: not isinstance(event, ToolCallDelta))
    for breaking in (lambda: Replace("}", ""), no_arguments):
        broken = getattr(llm(breaking), method)("?")
        assert (broken.tool_calls, len(broken.invalid_tool_calls)) == ([], 1)
    client = llm(only(lambda event: not isinstance(event, ToolCallStart)))
    assert client.stream("?").tool_calls == []
    assert not any(isinstance(each, ToolCallDelta) for each in client.events)


def test_output_is_checked_after_the_filter(llm, server):
    class Person(pydantic.BaseModel):
        name: str = pydantic.Field(pattern="^[A-Z]")

    server.play(either('{"name": "<A>"}'))
    assert llm(Replace).stream("?", output=Person).output == Person(name="Ann")
    with pytest.raises(LLMError, match="not the output asked for"):
        llm(StreamFilter).chat("?", output=Person)


def test_an_answer_from_an_inner_wrapper_goes_through_the_filter(llm):
    class Cache:
        @hookimpl
        def llmplug_wrap_call(self, call):
            yield from ()
            return LLMResponse("Hi <A>")

    client = llm(Replace, extensions=[Cache()])
    assert client.stream("?").text == shown(client) == client.chat("?").text == "Hi Ann"


def test_what_a_filter_holds_is_in_no_partial_reply(llm, server):
    hide = only(lambda event: getattr(event, "text", "") != "secret")
    server.play(sse(chunk(content="Hi "), chunk(content="secret"), cut=True))
    with pytest.raises(IncompleteResponseError) as raised:
        llm(hide).stream("?")
    assert raised.value.partial.text == "Hi "
    with pytest.raises(IncompleteResponseError) as raised:
        llm(HoldAll).stream("?")
    assert raised.value.partial.text is None

    never = threading.Event()
    server.play(sse(chunk(content="secret"), chunk(content="Hi"), never))
    with Client("openai-chat:m", base_url=server.url, extensions=[With(hide)]) as client:
        with client.stream("?") as stream:
            next(stream)
        with pytest.raises(IncompleteResponseError) as raised:
            _ = stream.response
    never.set()
    assert raised.value.partial.text == "Hi"


@pytest.mark.parametrize(
    ("problem", "message"),
    [(LLMError("Blocked."), "^Blocked"), (KeyError("oops"), "With failed: KeyError")],
)
def test_a_filter_that_raises_ends_the_call_and_nothing_is_retried(llm, server, problem, message):
    class Guard(StreamFilter):
        def feed(self, event):
            if event == TextDelta("bad"):
                raise problem
            return [event]

    server.play(sse(chunk(content="bad"), held=True))
    with pytest.raises(LLMError, match=message) as raised:
        llm(Guard, max_retries=2).stream("?")
    assert "bad" not in repr(raised.value.partial)
    assert len(server.requests) == 1
    assert server.all_closed()


@pytest.mark.parametrize("wrong", [None, ["text"], [TextDelta(1)]])
def test_a_filter_that_gives_no_events_is_named(llm, server, wrong):
    server.play(either())
    with pytest.raises(LLMError, match="With failed: TypeError"):
        llm(type("Wrong", (StreamFilter,), {"feed": lambda self, event: wrong})).stream("?")


def test_a_wrapper_may_ask_again_only_while_its_filter_has_let_nothing_out(llm, server):
    class Twice(With):
        @hookimpl
        def llmplug_wrap_call(self, call):
            try:
                return (yield call.proceed(filter=self.make()))
            except IncompleteResponseError:
                return (yield call.proceed(filter=self.make()))

    cut = sse(chunk(content="Hi"), cut=True)
    server.play(cut, streamed("Hello"), cut)
    client = llm(extensions=[Twice(HoldAll)])
    assert client.stream("?").text == shown(client) == "Hello"
    with pytest.raises(LLMError, match="can't repeat a call"):
        llm(extensions=[Twice(StreamFilter)]).stream("?")


class Then:
    """A wrapper that hands the reply to a function, which may change it or raise."""

    def __init__(self, function):
        self.function = function

    @hookimpl
    def llmplug_wrap_call(self, call):
        reply = yield call.proceed()
        self.function(reply)
        return reply


@pytest.mark.parametrize(
    "edit",
    [
        lambda reply: setattr(reply, "text", "Redacted"),
        lambda reply: reply.tool_calls[0].arguments.update(city="Redacted"),
    ],
)
def test_a_filter_never_undoes_an_inner_wrappers_edit(llm, server, edit):
    calls = [call(arguments='{"city": "<A>"}', index=0)]
    server.play(
        whole("Hi <A>", tool_calls=calls),
        sse(chunk("tool_calls", content="Hi <A>", tool_calls=calls)),
    )
    client = llm(Replace, extensions=[Then(edit)])
    assert "Redacted" in repr(client.chat("?"))
    with pytest.raises(LLMError, match="can't change"):
        client.stream("?")
    assert not any(isinstance(each, ToolCallEnd) for each in client.events)


def test_a_call_that_an_inner_wrapper_removes_stays_removed(llm, server):
    server.play(sse(chunk("tool_calls", content="Hm", tool_calls=[call(index=0)])))
    client = llm(StreamFilter, extensions=[Then(lambda reply: reply.tool_calls.clear())])
    assert client.stream("?").parts == [Text("Hm")]


def test_a_cached_answer_is_not_streamed_twice(llm):
    class Twice:
        @hookimpl
        def llmplug_wrap_call(self, call):
            yield call.proceed(filter=StreamFilter())
            return (yield call.proceed(filter=StreamFilter()))

    class Cache:
        @hookimpl
        def llmplug_wrap_call(self, call):
            yield from ()
            return LLMResponse("Hi")

    client = llm(extensions=[Twice(), Cache()])
    with pytest.raises(LLMError, match="can't repeat a call"):
        client.stream("?")
    assert shown(client) == "Hi"


def test_an_inner_wrappers_error_holds_only_what_was_let_through(llm, server):
    def reject(reply):
        raise LLMError("Rejected.") from OutputError("Too short.", reply)

    server.play(streamed("Hi ", "secret"))
    hide = only(lambda event: getattr(event, "text", "") != "secret")
    with pytest.raises(LLMError, match="Rejected") as raised:
        llm(hide, extensions=[Then(reject)]).stream("?")
    assert raised.value.partial.text == raised.value.__cause__.response.text == "Hi "


def test_an_earlier_calls_error_keeps_its_reply(server):
    def reject(reply):
        raise LLMError("Rejected.")

    server.play(either())
    extensions = [With(HoldAll), Then(reject)]
    earlier = OutputError("Too short.", LLMResponse("Earlier"))
    with Client("openai-chat:m", base_url=server.url, extensions=extensions) as client:
        try:
            raise earlier
        except OutputError:
            with pytest.raises(LLMError, match="Rejected"):
                client.chat("?")
    assert earlier.response == LLMResponse("Earlier")


def test_wrappers_outside_a_filter_get_the_output_or_its_error(llm, server):
    class Person(pydantic.BaseModel):
        name: str

    class AskAgain:
        @hookimpl
        def llmplug_wrap_call(self, call):
            try:
                return (yield call.proceed())
            except OutputError:
                return (yield call.proceed())

    outputs = []
    server.play(whole('{"nom": "<A>"}'), whole('{"name": "<A>"}'))
    extensions = [Then(lambda reply: outputs.append(reply.output)), AskAgain(), With(Replace)]
    llm(extensions=extensions).chat("?", output=Person)
    assert outputs == [Person(name="Ann")]


def anthropic_stream(*blocks, ending=True):
    events = [{"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 1}}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    stop = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    return sse(*events, *([stop, {"type": "message_stop"}] if ending else []))


THINKING = {"type": "thinking", "thinking": "Who is <A>?", "signature": "SIGNED"}
ANSWER = {"type": "text", "text": "Hi <A>"}


@pytest.fixture
def claude(server):
    def make(*filters, **settings):
        made.append(
            Client(
                "anthropic:claude-sonnet-5-6",
                base_url=server.url,
                api_key="k",
                extensions=list(map(With, filters)),
                **settings,
            )
        )
        return made[-1]

    made = []
    server.play(anthropic_stream(THINKING, ANSWER))
    yield make
    for client in made:
        client.close()


def test_only_a_caller_who_asks_gets_the_end_of_each_part(claude):
    plain = [ReasoningDelta("Who is <A>?"), TextDelta("Hi <A>")]
    assert list(claude().stream("?")) == list(claude(StreamFilter).stream("?")) == plain
    stream = claude().stream("?").with_part_ends()
    events = list(stream)
    thinking, answer = stream.response.parts
    assert events == [plain[0], PartEnd(thinking), plain[1], PartEnd(answer)]
    assert "SIGNED" in json.dumps(events[1].to_dict())
    with pytest.raises(ConfigurationError, match="before the stream's first read"):
        stream.with_part_ends()


def test_a_parts_end_shows_it_as_it_was_let_through(claude):
    stream = claude(Replace).stream("?").with_part_ends()
    ended = [each.part for each in stream if isinstance(each, PartEnd)]
    assert ended == stream.response.parts
    assert "<A>" not in repr(ended)


def test_reasoning_keeps_its_signature_unless_its_text_is_changed(claude):
    kept = claude(lambda: Replace("Hi", "Ho")).stream("?").response
    assert (kept.text, "SIGNED" in repr(kept.parts[0].native)) == ("Ho <A>", True)
    changed = claude(Replace).stream("?").response
    assert (type(changed.parts[0]), changed.parts[0].native) == (Reasoning, None)
    assert "signature" in changed.adjustments[-1].detail


@pytest.mark.parametrize("filters", [(), (StreamFilter,)])
def test_a_part_without_output_does_not_prevent_a_retry(claude, server, clock, filters):
    silent = THINKING | {"thinking": "", "signature": "STALE"}
    cut = anthropic_stream(silent, ANSWER | {"text": ""}, ending=False)
    server.play(cut, anthropic_stream(THINKING, ANSWER))
    events = list(claude(*filters).stream("?").with_part_ends())
    assert len(events) == 4
    assert "STALE" not in json.dumps([each.to_dict() for each in events])


def test_each_step_of_a_run_has_its_parts_ends(server):
    def weather(city: str):
        return "Dry"

    server.play(
        sse(chunk("tool_calls", tool_calls=[call(index=0)])), streamed("Dry"), Reply({}, 500)
    )
    with Client("openai-chat:m", base_url=server.url) as llm:
        kinds = [each.type for each in llm.run_stream("?", [weather]).with_part_ends()]
    assert kinds == [
        *["tool_call_start", "tool_call_delta", "part_end", "tool_call_end", "tool_call_result"],
        *["text_delta", "part_end"],
    ]


CALL = ToolCall("weather", {"city": "Oslo"}, "c1")
SAVED_CALL = {"type": "tool_call", "id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        (TextDelta("a"), {"type": "text_delta", "text": "a"}),
        (ReasoningDelta("a"), {"type": "reasoning_delta", "text": "a"}),
        (ToolCallStart("c1", "f"), {"type": "tool_call_start", "id": "c1", "name": "f"}),
        (ToolCallDelta("c1", "{"), {"type": "tool_call_delta", "id": "c1", "arguments": "{"}),
        (ToolCallEnd(CALL), {"type": "tool_call_end", "call": SAVED_CALL}),
        (PartEnd(Text("a")), {"type": "part_end", "part": {"type": "text", "text": "a"}}),
        (
            ToolCallResult(CALL, Message("tool", "No", "c1"), "No", OSError("a password")),
            {
                "type": "tool_call_result",
                "call": SAVED_CALL,
                "message": {"role": "tool", "text": "No", "tool_call_id": "c1"},
                "error": "No",
                "exception": "OSError",
            },
        ),
    ],
)
def test_every_event_has_a_json_form(event, fields):
    assert json.loads(json.dumps(event.to_dict())) == fields
