"""The one place where a reply is put together, whether it came whole or in pieces."""

import base64
from datetime import datetime
from typing import Any, Literal

from llmplug._data.citations import Citation
from llmplug._data.events import (
    PROGRESS_EVENTS,
    PartEnd,
    ProviderToolEnd,
    ProviderToolStart,
    ReasoningDelta,
    StreamEvent,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
    events_of,
)
from llmplug._data.jsontext import to_json
from llmplug._data.media import Image
from llmplug._data.parts import InvalidToolCall, Native, Opaque, Part, Reasoning, Text, ToolCall
from llmplug._data.response import FINISH_REASONS, Adjustment, LLMResponse
from llmplug._data.surrogates import ends_in_first_half, has_surrogates, repaired
from llmplug._wire.finishing import built_call, placed, repeats_among
from llmplug._wire.fitting.pairing import stable_id
from llmplug._wire.request import Request
from llmplug._wire.sizes import MAX_PARTS, too_many

_Kind = Literal["text", "reasoning", "call", "opaque", "image"]


class PartBuilder:
    """One part of a reply that is still arriving. The `add_` methods of `ReplyBuilder` return it.

    You can write to it and set its attributes until the reply ends.
    """

    __slots__ = (
        "_chunks",
        "_events",
        "_half",
        "_image",
        "id",
        "kind",
        "name",
        "native",
        "problem",
        "signature",
    )

    def __init__(self, kind: _Kind, events: list[StreamEvent], native: Native | None) -> None:
        self.kind = kind
        """One of "text", "reasoning", "call", "opaque" and "image"."""
        self.native = native
        """JSON data to save with the part. Only this provider gets it back, in later requests."""
        self.id = ""
        """For a tool call: its id."""
        self.name = ""
        """For a tool call: the tool's name."""
        self.signature: str | None = None
        """For a tool call: its `thought_signature`."""
        self.problem: str | None = None
        """For a tool call: set this to a reason, and it becomes an `InvalidToolCall`."""
        self._chunks: list[str] = []
        # The first half of a surrogate pair, held until the next piece brings the second.
        self._half = ""
        self._events = events
        self._image: Image | None = None

    @property
    def text(self) -> str:
        """The text that has been written so far."""
        return "".join(self._chunks)

    def write(self, text: str) -> None:
        """Append to the part's text, or to a tool call's JSON arguments. A stream gets a delta."""
        if type(text) is not str:
            raise TypeError(f"expected text, not {type(text).__name__}")
        if self._half or (not text.isascii() and has_surrogates(text)):
            text, self._half = self._half + text, ""
            if ends_in_first_half(text):
                text, self._half = text[:-1], text[-1]
            text = repaired(text)
        if not text:
            return
        self._chunks.append(text)
        if self.kind == "text":
            self._events.append(TextDelta(text))
        elif self.kind == "reasoning":
            self._events.append(ReasoningDelta(text))
        elif self.kind == "call":
            self._events.append(ToolCallDelta(self.id, text))

    def settle(self, text: str) -> None:
        """Set the part's final text, for a protocol that sends it whole after the deltas."""
        written, text, self._half = self.text, repaired(text), ""
        if text.startswith(written):
            self.write(text[len(written) :])
        else:
            self._chunks = [text]


class ReplyBuilder:
    """Builds a reply from what a `Decoder` reads, and emits the stream events for it.

    ::

        reply.text("Let me look.")
        call = reply.add_tool_call("call_1", "weather")
        call.write('{"city": "Oslo"}')
        reply.set_usage(12, 9)
        reply.finish("tool_calls")

    Parts stay in the order in which they are added. If `finish` is never called, the client raises
    `IncompleteResponseError`.
    """

    _part_ends = False

    def __init__(self, request: Request, origin: str) -> None:
        self.model = ""
        """Set this to the model id in the response. By default the request's is used."""
        self.request_id = ""
        """Set this to the provider's id for the request, if the body has it."""
        self.metadata: dict[str, Any] = {}
        """Becomes the reply's `metadata`. The tool loop reads two keys.

        If "paused" is true, it sends the turn back so that the model can continue. If
        "failed_tool_call" is true, the model tried to call a tool and failed, so the loop asks
        again.
        """
        self.raw: Any = None
        """If the dialect streams a call that the caller didn't, set this to the JSON that the
        unstreamed response would have had."""
        self.parts: list[PartBuilder] = []
        """The parts that have been added so far."""
        self.finish_reason: str | None = None
        """The reason that was passed to `finish`, or None before that."""
        self.request = request
        """The request that is being answered."""
        self._origin = origin
        self._native_reason: str | None = None
        self._events: list[StreamEvent] = []
        self._call_ids: set[str] = set()
        # By the id and name that the server gave: the calls that have them.
        self._namesakes: dict[tuple[str, str], list[PartBuilder]] = {}
        self._adjustments: list[Adjustment] = []
        self._citations: list[tuple[Citation, PartBuilder | None]] = []
        # By id: the name of each that is running, and None for each that has ended.
        self._provider_tools: dict[str, str | None] = {}
        self._usage: dict[str, int] = {}
        self._earlier_usage: dict[str, int] = {}

    def text(self, text: str) -> None:
        """Append to the answer. It extends the last part if that is text without `native`."""
        self._continued("text").write(text)

    def reasoning(self, text: str) -> None:
        """Append to the reasoning, in the last part if that is reasoning without `native`."""
        self._continued("reasoning").write(text)

    def add_text(self, text: str = "", native: Native | None = None) -> PartBuilder:
        """Start a new text part. `native` is JSON data that the provider needs to get back."""
        return self._add("text", text, native)

    def add_reasoning(self, text: str = "", native: Native | None = None) -> PartBuilder:
        """Start a new reasoning part. Put its signature, if it has one, in `native`."""
        return self._add("reasoning", text, native)

    def add_opaque(self, native: Native) -> PartBuilder:
        """Add a part that llmplug has no type for. Later requests get it back as an `Opaque`."""
        return self._add("opaque", "", native)

    def add_image(
        self, encoded: str, media_type: str | None = None, native: Native | None = None
    ) -> PartBuilder:
        """Add an image that the model generated. `encoded` is its bytes in base64."""
        data = base64.b64decode(encoded.replace("-", "+").replace("_", "/"))
        if not data:
            raise ValueError("an image has no bytes")
        part = self._add("image", "", native)
        part._image = Image._of(data=data, media_type=media_type or Image._type_of(data))
        return part

    def add_tool_call(
        self, id: str | None, name: str, arguments: Any = None, native: Native | None = None
    ) -> PartBuilder:
        """Start a tool call. `arguments` is parsed data, JSON text, or the first piece of it.

        If the id is missing, or this reply has already used it, a new one is generated. A call with
        the same id, name and arguments as an earlier one is left out, so that it doesn't run twice.
        """
        if not isinstance(name, str) or not isinstance(id, str | None):
            raise TypeError("a tool call's id and name must be text")
        namesakes = self._namesakes.setdefault((id, name), []) if id else []
        if not id or id in self._call_ids:
            place = f"{self.request_id}:{len(self.request.turns)}:{len(self._call_ids)}:{name}"
            id = f"call_{stable_id(place, 24)}"
        self._call_ids.add(id)
        part = self._add("call", "", native)
        part.id, part.name = id, name
        if namesakes:
            # Its events wait until its arguments show whether it is a repeat.
            part._events = []
        namesakes.append(part)
        part._events.append(ToolCallStart(id, name))
        if arguments is not None:
            part.write(arguments if isinstance(arguments, str) else to_json(arguments))
        return part

    def add_citation(self, citation: Citation, part: PartBuilder | None = None) -> None:
        """Add a citation. Its `start` and `end` count characters in `part`, or else in the answer.

        With a `part` and no `start`, the citation covers all of that part's final text.
        """
        if len(self._citations) >= MAX_PARTS:
            raise too_many("citations", MAX_PARTS)
        self._citations.append((citation, part))

    def start_provider_tool(self, id: str, name: str) -> None:
        """Emit `ProviderToolStart`. Use llmplug's name for the tool, such as "web_search", if any.

        It does nothing unless the request has `provider_tools`.
        """
        if self.request.provider_tools and id not in self._provider_tools:
            self._provider_tools[id] = name
            self._events.append(ProviderToolStart(str(id), str(name)))

    def end_provider_tool(self, id: str) -> None:
        """Emit `ProviderToolEnd`. Tools that are still running when the reply ends get one too."""
        if name := self._provider_tools.get(id):
            self._provider_tools[id] = None
            self._events.append(ProviderToolEnd(str(id), str(name)))

    def set_usage(
        self,
        prompt: int | None,
        completion: int | None,
        *,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
    ) -> None:
        """Set the token counts, replacing any that were set for this response.

        `prompt` must include `cache_read` and `cache_write`, and `completion` must include
        `reasoning`.
        """
        prompt = _token_count(prompt) if prompt else 0
        completion = _token_count(completion) if completion else 0
        self._usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "cache_read_tokens": _token_count(cache_read) if cache_read else 0,
            "cache_write_tokens": _token_count(cache_write) if cache_write else 0,
            "reasoning_tokens": _token_count(reasoning) if reasoning else 0,
        }

    def finish(self, reason: str, native: str | None = None) -> None:
        """Mark the reply as complete.

        `reason` is "stop", "length", "tool_calls", "content_filter" or "other", and `native` is the
        provider's own word. "stop" becomes "tool_calls" if the reply has a tool call.
        """
        if reason not in FINISH_REASONS or not (native is None or isinstance(native, str)):
            raise ValueError(f"{reason!r} ({native!r}) is not a finish reason")
        self.finish_reason, self._native_reason = reason, native or None

    def _add(self, kind: _Kind, text: str, native: Native | None) -> PartBuilder:
        if len(self.parts) >= MAX_PARTS:
            raise too_many("parts", MAX_PARTS)
        if self._part_ends and self.parts and (last := self.parts[-1]).kind != "call":
            # It stands for its `PartEnd`, since the event being read may yet add its signature.
            self._events.append(last)  # type: ignore[arg-type]
        part = PartBuilder(kind, self._events, native)
        self.parts.append(part)
        part.write(text)
        return part

    def _continued(self, kind: _Kind) -> PartBuilder:
        if self.parts and (last := self.parts[-1]).kind == kind and not last.native:
            return last
        return self._add(kind, "", None)


def _token_count(count: object) -> int:
    if type(count) is int and count >= 0:
        return count
    if not isinstance(count, int | float) or count < 0:
        raise TypeError(f"{count!r} is not a token count")
    return int(count)


class Assembler(ReplyBuilder):
    """The core's side of a builder: it hands out the events and makes the response."""

    delivered = False
    """Whether any output has gone to the caller, after which a call can't be repeated."""

    has_output = False
    """Whether any has arrived. It is as fresh as the last `take_events`."""

    wants_events = True

    timestamp: datetime | None = None
    """When the call began."""

    def announce_part_ends(self) -> None:
        """End a part when the next begins. Calls and the last part are ended with the reply."""
        self._part_ends = True

    def play(self, response: LLMResponse) -> list[StreamEvent]:
        """Return the events of a reply that came whole, unless it will be played part by part."""
        self.delivered = not self._part_ends
        return events_of(response) if self.delivered else []

    def _with_part_ends(self, events: list[Any]) -> list[StreamEvent]:
        self._events.clear()
        if not self.delivered and all(type(e) in (PartBuilder, *PROGRESS_EVENTS) for e in events):
            # Held until there is output, so that the call can still be repeated.
            self._events += [each for each in events if type(each) not in PROGRESS_EVENTS]
            return [each for each in events if type(each) is not PartBuilder]
        built = (self._built(each, None) if type(each) is PartBuilder else None for each in events)
        return [
            PartEnd(part) if part else event
            for event, part in zip(events, built, strict=True)
            if part or type(event) is not PartBuilder
        ]

    def take_events(self) -> list[StreamEvent]:
        events = self._events.copy()
        if self._part_ends:
            events = self._with_part_ends(events)
        elif events:
            self._events.clear()
        if events:
            self.has_output = True
            if not self.wants_events:
                return []
            if not self.delivered:
                self.delivered = any(type(each) not in PROGRESS_EVENTS for each in events)
        return events

    def flush(self) -> None:
        """Write out what was held back, once nothing more will come."""
        for tool_id in self._provider_tools:
            self.end_provider_tool(tool_id)
        for part in self.parts:
            if part._half:
                part._half = ""
                part.write("\N{REPLACEMENT CHARACTER}")
        if not self._namesakes:
            return
        repeats = {id(call) for calls in self._namesakes.values() for call in repeats_among(calls)}
        for part in self.parts:
            if part._events is not self._events and id(part) not in repeats:
                self._events += part._events
                part._events = self._events
        for call in (part for part in self.parts if id(part) in repeats):
            detail = f"the server sent a call to {call.name!r} twice, and it is kept once"
            self._adjustments.append(Adjustment("tools", "dropped", detail))
        if repeats:
            self.parts[:] = [part for part in self.parts if id(part) not in repeats]

    @property
    def size(self) -> int:
        """A number that grows with every piece of output."""
        return sum(1 + len(part._chunks) for part in self.parts)

    def reopen(self) -> None:
        """Get ready for the answer to a follow-up request, whose usage adds to this one's."""
        self._earlier_usage, self._usage = self._total_usage(), {}
        self.finish_reason = self._native_reason = None

    def build(self, *, complete: bool = True) -> LLMResponse:
        """Make the response. In one that isn't complete, no call is runnable."""
        reason = self.finish_reason if complete else None
        parts: list[Part] = []
        texts, thoughts, calls, invalid = [], [], [], []
        for draft in self.parts:
            if (part := self._built(draft, reason)) is None:
                continue
            parts.append(part)
            if type(part) is Text:
                texts.append(part.text)
            elif type(part) is Reasoning:
                thoughts.append(part.text)
            elif type(part) is ToolCall:
                calls.append(part)
            elif type(part) is InvalidToolCall:
                invalid.append(part)
        if reason == "stop" and self._call_ids:
            reason = "tool_calls"
        model = self.model if self.model and isinstance(self.model, str) else self.request.model
        reply: LLMResponse = LLMResponse("".join(texts), calls, model, timestamp=self.timestamp)
        # Assigning is several times quicker than passing keywords to a class.
        reply.provider = self.request.provider
        reply.finish_reason, reply.native_finish_reason = reason or "other", self._native_reason
        reply.usage = self._total_usage().copy() or None
        reply.reasoning = "".join(thoughts) or None
        reply.parts, reply.invalid_tool_calls = parts, invalid
        reply.request_id = str(self.request_id or "")
        reply.metadata, reply.raw = self.metadata, self.raw
        if self._adjustments:
            reply.adjustments = list(dict.fromkeys(self._adjustments))
        if self._citations:
            reply._cite(placed(self._citations, self.parts))
        return reply

    def _total_usage(self) -> dict[str, int]:
        if not self._earlier_usage:
            return self._usage
        return {name: n + self._usage.get(name, 0) for name, n in self._earlier_usage.items()}

    def _built(self, draft: PartBuilder, reason: str | None) -> Part | None:
        text, native = draft.text, draft.native or None
        origin = self._origin if native or draft.signature else None
        if draft.kind == "call":
            return built_call(draft, origin, reason)
        if draft._image is not None:
            draft._image.origin, draft._image.native = self._origin, native
            return draft._image
        if not text and not native:
            return None
        if draft.kind == "text":
            return Text(text, origin=origin, native=native)
        if draft.kind == "reasoning":
            return Reasoning(text, origin=self._origin, native=native)
        return Opaque(origin=self._origin, native=native or {})
