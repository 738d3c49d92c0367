"""What a stream yields. Later versions may add kinds, so ignore those you don't know."""

import dataclasses
from typing import Any, ClassVar, TypeAlias, cast

from llmplug._data.jsontext import to_json
from llmplug._data.messages import Message
from llmplug._data.parts import InvalidToolCall, Part, ToolCall
from llmplug._data.response import LLMResponse
from llmplug._data.storage import saved_message, saved_part
from llmplug._dataclass import dataclass


class _Event:
    """What every event has."""

    __slots__ = ()

    type: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the event as JSON data, for example to send to a browser.

        It has `type` and the event's fields. Parts and messages are written as `dump_messages`
        writes them, and an exception as the name of its class.
        """
        names = (field.name for field in dataclasses.fields(cast(Any, self)))
        return {"type": self.type, **{name: _as_json(getattr(self, name)) for name in names}}


def _as_json(value: object) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Exception):
        # Its message may be one that the caller chose to keep from the model.
        return type(value).__name__
    return saved_message(value) if isinstance(value, Message) else saved_part(value)


@dataclass(slots=True)
class TextDelta(_Event):
    """A stream event whose `text` is the next piece of the answer."""

    type: ClassVar[str] = "text_delta"
    text: str


@dataclass(slots=True)
class ReasoningDelta(_Event):
    """A stream event whose `text` is the next piece of the model's reasoning."""

    type: ClassVar[str] = "reasoning_delta"
    text: str


@dataclass(slots=True)
class ToolCallStart(_Event):
    """A stream event: the model began a call to the tool `name`. Later events use the same `id`."""

    type: ClassVar[str] = "tool_call_start"
    id: str
    name: str


@dataclass(slots=True)
class ToolCallDelta(_Event):
    """A stream event with the next piece of a tool call's `arguments`, as JSON text.

    Use it only to show progress. Wait for `ToolCallEnd` before you run the tool.
    """

    type: ClassVar[str] = "tool_call_delta"
    id: str
    arguments: str


@dataclass(slots=True)
class ToolCallEnd(_Event):
    """A stream event: `call` is complete and can be run. It comes after the whole reply."""

    type: ClassVar[str] = "tool_call_end"
    call: ToolCall


@dataclass(slots=True)
class ToolCallResult(_Event):
    """The outcome of one tool call. `run_stream` yields it, and `run` puts it in `tool_results`."""

    type: ClassVar[str] = "tool_call_result"

    call: ToolCall | InvalidToolCall
    """The call that the model made."""

    message: Message
    """The tool message that was added to the conversation."""

    error: str | None = None
    """What the model was told if the call failed or was denied. None if it succeeded."""

    exception: Exception | None = None
    """The exception that the tool, or the validation of its arguments, raised."""


@dataclass(slots=True)
class PartEnd(_Event):
    """A stream event: one `part` of the reply is complete, including any signature.

    A stream yields it only after `with_part_ends()`. A `StreamFilter` always gets it. For a tool
    call it comes at the end of the reply, but wait for `ToolCallEnd` before you run the tool.
    """

    type: ClassVar[str] = "part_end"
    part: Part


@dataclass(slots=True)
class ProviderToolStart(_Event):
    """A stream event: the provider began to run one of its own tools.

    `name` is "web_search" or "code_execution", for example.
    """

    type: ClassVar[str] = "provider_tool_start"
    id: str
    name: str


@dataclass(slots=True)
class ProviderToolEnd(_Event):
    """A stream event: the provider's tool with this `id` has ended, whether or not it succeeded."""

    type: ClassVar[str] = "provider_tool_end"
    id: str
    name: str


PROGRESS_EVENTS = (ProviderToolStart, ProviderToolEnd)
"""These events hold no output, so a call can still be retried after them."""

StreamEvent: TypeAlias = (
    TextDelta
    | ReasoningDelta
    | ToolCallStart
    | ToolCallDelta
    | ToolCallEnd
    | ToolCallResult
    | PartEnd
    | ProviderToolStart
    | ProviderToolEnd
)
"""Any event that a stream can yield. Later versions may add more kinds."""


def events_of(response: LLMResponse) -> list[StreamEvent]:
    """Play a whole reply as the events of a stream."""
    events: list[StreamEvent] = []
    if response.reasoning:
        events.append(ReasoningDelta(response.reasoning))
    if response.text:
        events.append(TextDelta(response.text))
    for call in response.tool_calls:
        events += ToolCallStart(call.id, call.name), ToolCallDelta(call.id, to_json(call.arguments))
    return events
