"""A model's reply, and the record of how it was obtained."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Generic

from llmplug._data.citations import Citation, citations_in, citations_part
from llmplug._data.media import Image
from llmplug._data.messages import Message
from llmplug._data.parts import AsPart, InvalidToolCall, Part, Reasoning, Text, ToolCall
from llmplug._data.spelling import either
from llmplug._dataclass import dataclass

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    OutputT = TypeVar("OutputT", default=Any)
else:
    from typing import TypeVar

    OutputT = TypeVar("OutputT")

FINISH_REASONS = frozenset({"stop", "length", "tool_calls", "content_filter", "other"})


@dataclass(slots=True, frozen=True)
class Adjustment:
    """A change that llmplug made to a request so that the provider would accept it."""

    subject: str
    """What was changed: an option's name, or a place such as "messages[2]"."""

    action: str
    """One of "dropped", "changed", "added" and "moved". It can also be "unchanged", for a hint:
    nothing was altered, and `detail` suggests an option to try."""

    detail: str
    """An explanation for people to read."""

    def __str__(self) -> str:
        return f"{self.subject} {self.action}: {self.detail}"


@dataclass(slots=True, frozen=True)
class Attempt:
    """One try at getting a reply from one model. Each retry and each fallback adds another."""

    provider: str
    """The name of the provider that was tried."""

    model: str
    """The id of the model that was tried."""

    duration: float
    """How many seconds it took. 0 if the model was skipped and nothing was sent."""

    error: str | None = None
    """What went wrong, as "ErrorClass: message", or None if the attempt succeeded. It is for people
    to read. Programs should use `error_type` and `code`."""

    status_code: int | None = None
    """The HTTP status of the error, if it had one."""

    position: int = 0
    """0 for the client's own model, 1 for its first fallback, and so on."""

    cancelled: bool = False
    """True if the caller abandoned the attempt, so that `error` isn't the provider's fault."""

    error_type: str | None = field(default=None, kw_only=True, compare=False)
    """The name of the error's class, such as "RateLimitError"."""

    code: str | None = field(default=None, kw_only=True, compare=False)
    """The vendor's own code for the error, such as "insufficient_quota"."""

    def __post_init__(self) -> None:
        # The documented form of `error` is "Class: message", for an attempt made without this.
        if self.error and self.error_type is None:
            object.__setattr__(self, "error_type", self.error.partition(":")[0])


def _load_attempt(self: Attempt, state: list[Any]) -> None:
    """An attempt that an earlier version pickled lacks the last fields."""
    for name, value in itertools.zip_longest(Attempt.__slots__, state):
        object.__setattr__(self, name, value)
    self.__post_init__()


# Set here, since Python 3.11's `dataclass` replaces a frozen class's own.
Attempt.__setstate__ = _load_attempt  # type: ignore[attr-defined]


@dataclass(slots=True, init=False)
class LLMResponse(Generic[OutputT]):
    """A model's reply.

    Comparing two replies ignores `parts`, `attempts`, `raw`, `duration` and `timestamp`.
    """

    text: str | None
    """The answer, or None if the model wrote none."""

    tool_calls: list[ToolCall]
    """The tool calls that arrived complete, and so can be run."""

    model: str
    """The id of the model that answered."""

    provider: str
    """The name of the provider that answered, which may be a fallback."""

    finish_reason: str
    """Why the reply ended: "stop", "length", "tool_calls", "content_filter" or "other"."""

    native_finish_reason: str | None
    """The provider's own word for why the reply ended."""

    usage: dict[str, int] | None
    """Token counts, or None if the provider sent none.

    "prompt_tokens" includes "cache_read_tokens" and "cache_write_tokens". "completion_tokens"
    includes "reasoning_tokens". "total_tokens" is the prompt plus the completion.
    """

    reasoning: str | None
    """The reasoning that the provider showed, or None."""

    invalid_tool_calls: list[InvalidToolCall]
    """Tool calls that must not be run, because they were cut short or malformed."""

    adjustments: list[Adjustment]
    """The changes that were made to the request to suit the provider."""

    request_id: str
    """The provider's id for the request, or "" if it gave none."""

    output: OutputT
    """The validated answer if the call had the option `output`, and otherwise None."""

    metadata: dict[str, Any] = field(repr=False)
    """Extra data from the provider and from extensions, such as "cost"."""

    parts: list[Annotated[Part, AsPart]] = field(repr=False, compare=False)
    """The reply's text, reasoning, tool calls and other parts, in order. To edit the answer, assign
    to `text`: a change to a `Text` in this list is ignored."""

    attempts: list[Attempt] = field(repr=False, compare=False)
    """Every attempt that the call made, including retries and fallbacks."""

    raw: Any = field(repr=False, compare=False)
    """The provider's JSON for a reply that wasn't streamed, or None."""

    duration: float = field(repr=False, compare=False)
    """How many seconds the call took."""

    timestamp: datetime = field(repr=False, compare=False)
    """When the call began, in UTC."""

    def __init__(
        self,
        text: str | None = None,
        tool_calls: Iterable[ToolCall] | None = None,
        model: str = "",
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        content: str | None = None,
        provider: str = "",
        finish_reason: str | None = None,
        native_finish_reason: str | None = None,
        usage: Mapping[str, int] | None = None,
        reasoning: str | None = None,
        invalid_tool_calls: Iterable[InvalidToolCall] = (),
        adjustments: Iterable[Adjustment] = (),
        request_id: str = "",
        metadata: dict[str, Any] | None = None,
        parts: Iterable[Part] = (),
        attempts: Iterable[Attempt] = (),
        output: Any = None,
        raw: Any = None,
        duration: float = 0.0,
        timestamp: datetime | None = None,
        citations: Iterable[Citation] = (),
    ) -> None:
        self.text = (text if content is None else either("text", text, "content", content)) or None
        self.tool_calls = list(tool_calls or ())
        self.model = model
        self.provider = provider
        self.finish_reason = finish_reason or ("tool_calls" if self.tool_calls else "stop")
        self.native_finish_reason = native_finish_reason
        self.usage = _usage(usage, input_tokens, output_tokens)
        self.reasoning = reasoning or None
        self.invalid_tool_calls = list(invalid_tool_calls)
        self.adjustments = list(adjustments)
        self.request_id = request_id
        self.metadata = {} if metadata is None else metadata
        self.parts = list(parts)
        self.attempts = list(attempts)
        self.output = output
        self.raw = raw
        self.duration = duration
        self.timestamp = timestamp or datetime.now(UTC)
        if citations:
            self._cite(citations)

    def _cite(self, citations: Iterable[Citation]) -> None:
        self.parts = [*self._current_parts(), citations_part(citations, self.content)]

    @property
    def content(self) -> str:
        """The same as `text`, but "" where there is none."""
        return self.text or ""

    @content.setter
    def content(self, value: str) -> None:
        self.text = value or None

    @property
    def input_tokens(self) -> int:
        """`usage["prompt_tokens"]`, or 0 without usage."""
        return self.usage["prompt_tokens"] if self.usage else 0

    @input_tokens.setter
    def input_tokens(self, value: int) -> None:
        self._recount(value, self.output_tokens)

    @property
    def output_tokens(self) -> int:
        """`usage["completion_tokens"]`, or 0 without usage."""
        return self.usage["completion_tokens"] if self.usage else 0

    @output_tokens.setter
    def output_tokens(self, value: int) -> None:
        self._recount(self.input_tokens, value)

    def _recount(self, prompt: int, completion: int) -> None:
        counts = {"prompt_tokens": prompt, "completion_tokens": completion}
        self.usage = _usage({**(self.usage or {}), **counts, "total_tokens": prompt + completion})

    @property
    def has_tool_calls(self) -> bool:
        """Whether `tool_calls` has any entries."""
        return len(self.tool_calls) > 0

    @property
    def images(self) -> list[Image]:
        """The images that the model made."""
        return [part for part in self.parts if isinstance(part, Image)]

    @property
    def citations(self) -> list[Citation]:
        """The sources that the provider named, each with the passage that it supports."""
        return citations_in(self.parts, self.content)

    @property
    def message(self) -> Message:
        """The reply as an assistant message. Append it to the conversation to continue.

        It includes the tool calls, and any signatures that the provider needs to get back.
        """
        parts = self._current_parts()
        if all(isinstance(part, Text) and not part.native for part in parts):
            return Message("assistant", self.content)
        return Message("assistant", parts)

    def _current_parts(self) -> list[Part]:
        """Return `parts`, brought into line with any edit to `text` or `tool_calls`."""
        parts = list(self.parts)
        if not parts:
            parts += [Reasoning(self.reasoning, origin=self.provider)] if self.reasoning else []
            parts += self.invalid_tool_calls
        if "".join(part.text for part in parts if isinstance(part, Text)) != self.content:
            parts = [part for part in parts if not isinstance(part, Text)]
            calls = (n for n, p in enumerate(parts) if isinstance(p, ToolCall | InvalidToolCall))
            if self.text:
                parts.insert(next(calls, len(parts)), Text(self.text))
        if [part for part in parts if isinstance(part, ToolCall)] != self.tool_calls:
            parts = [part for part in parts if not isinstance(part, ToolCall)]
            parts += self.tool_calls
        return parts


def _usage(
    given: Mapping[str, int] | None, prompt: int | None = None, completion: int | None = None
) -> dict[str, int] | None:
    if not given and prompt is None and completion is None:
        return None
    given = given or {}
    if prompt is not None or completion is not None:
        either("input_tokens", prompt, "usage", given.get("prompt_tokens"))
        either("output_tokens", completion, "usage", given.get("completion_tokens"))
    prompt = prompt or given.get("prompt_tokens") or 0
    completion = completion or given.get("completion_tokens") or 0
    if None in given.values():
        given = {name: count for name, count in given.items() if count is not None}
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "cache_read_tokens": 0,
        "cache_write_tokens": 0,
        "reasoning_tokens": 0,
        **given,
    }
