"""A call as a dialect receives it, and the HTTP request that the dialect makes of it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, field
from typing import IO, Any

from llmplug._data.media import Document, Image
from llmplug._data.parts import Text
from llmplug._data.response import Adjustment
from llmplug._data.tools import ToolDef
from llmplug._dataclass import dataclass
from llmplug._wire.options import REASONING_LEVELS
from llmplug.errors import ConfigurationError


@dataclass(slots=True)
class ToolResult:
    """A tool's result, as a dialect finds it in the `parts` of a "tool" turn."""

    id: str
    """The id of the call that it answers."""

    name: str
    """The name of the tool that was called."""

    text: str
    """The result's text."""

    is_error: bool = False
    """Whether the tool failed."""

    media: list[Image | Document] = field(default_factory=list)
    """Files that the tool returned. Empty unless `HistoryRules.media_in_results` is set."""


@dataclass(slots=True)
class Turn:
    """One turn of a conversation, already rewritten to follow the dialect's `HistoryRules`.

    What `parts` holds depends on `role`:

    - "system": `Text`.
    - "user": `Text`, and also `Image`, `Document`, `Audio` and `Video` if the provider declares
      them.
    - "assistant": `Text` and `ToolCall`, and any `Reasoning`, `Opaque` and `Image` that came from
      this provider. Any `native` or `thought_signature` on them is safe to send.
    - "tool": one `ToolResult` for each call in the previous turn.

    The parts may be the caller's own objects, so never change them.
    """

    role: str
    parts: list[Any]

    @property
    def text(self) -> str:
        """The turn's text as one string, for protocols that take no list."""
        texts = [part.text for part in self.parts if type(part) is Text]
        # A model's parts are pieces of one answer; a person's are separate passages.
        return ("" if self.role == "assistant" else "\n\n").join(texts)


@dataclass(slots=True, kw_only=True)
class Request:
    """A validated call, as a dialect or a codec receives it for encoding."""

    provider: str
    """The provider's name."""

    model: str
    """The model's id."""

    system: str = ""
    """The system prompt, joined with the system messages that start the conversation."""

    turns: list[Turn] = field(default_factory=list)
    """The conversation, already rewritten to follow the dialect's `rules`."""

    texts: Sequence[str] = ()
    """For an operation such as `embed`: the texts to send in this request."""

    operation: Any = None
    """The `Operation` instance. It holds any input that isn't text or an option, such as audio."""

    tools: list[ToolDef] = field(default_factory=list)
    """The caller's tools, with schemas that follow the dialect's `tool_schema_rules`."""

    provider_tools: Sequence[ToolDef] = ()
    """Tools such as `WebSearch`. It holds only those that `Dialect.provider_tools` lists."""

    own_tools: Sequence[Any] = ()
    """Tools in the provider's own format, from `extra_body`. The client adds them to the body."""

    options: dict[str, Any] = field(default_factory=dict)
    """The options to send. It holds only names that the dialect or codec declares.

    The values of common options are validated. `stop` is always a list. `tool_choice` is present
    only with tools, and is "auto", "none", "required" or `{"name": tool}`.
    """

    schema: dict[str, Any] | None = None
    """The JSON Schema for structured output, or None. It follows `Dialect.schema_rules`."""

    stream: bool = False
    """Whether to ask for a stream. `encode` may change it.

    Set it to False if this request can't be streamed, and the client turns the whole reply into
    events. Set it to True if the request would take too long without streaming.
    """

    is_long: bool = False
    """`encode` sets this if the answer may take many minutes. The request is then not retried after
    a timeout, because that would cost too much."""

    strict: bool = False
    """Whether the caller set `strict=True`, which makes `drop` and `change` raise."""

    adjustments: list[Adjustment] = field(default_factory=list)
    """The changes reported so far. They end up in `reply.adjustments`."""

    _edit_body: Callable[[dict[str, Any]], None] | None = field(
        default=None, repr=False, compare=False
    )

    def drop(self, option: str, reason: str) -> None:
        """Remove an option from `options`, and report an adjustment. Does nothing if it is unset.

        Raises ConfigurationError instead if the call is `strict`.
        """
        if option in self.options:
            self._report(option, "dropped", reason)
            del self.options[option]

    def change(self, option: str, value: Any, reason: str) -> None:
        """Replace an option's value with one that the model accepts, and report an adjustment.

        Raises ConfigurationError instead if the call is `strict`.
        """
        self._report(option, "changed", f"sent as {value!r}, since {reason}")
        self.options[option] = value

    def take_reasoning(self, levels: Collection[str]) -> str | None:
        """Remove the option `reasoning`, and return the level to send, or None to send nothing.

        `levels` are those that the model has, of "off", "low", "medium", "high" and "max". If the
        caller asked for another, the nearest is returned and the change is reported. A tie goes to
        the lower level, but a request for some reasoning never becomes "off".
        """
        asked = self.options.get("reasoning")
        if asked is not None and asked not in levels:
            wanted = REASONING_LEVELS.index(asked)
            distances = {
                level: abs(rank - wanted)
                for rank, level in enumerate(REASONING_LEVELS)
                if level in levels and level != "off"
            }
            lack = "can't turn reasoning off" if asked == "off" else f"has no level {asked!r}"
            if distances:
                nearest = min(distances, key=distances.__getitem__)
                self.change("reasoning", nearest, f"{self.model} {lack}")
            elif asked == "off":
                # A model without reasoning is already as it was asked to be.
                del self.options["reasoning"]
            else:
                lack = lack if levels else "has no reasoning setting"
                self.drop("reasoning", f"{self.model} {lack}")
        level: str | None = self.options.pop("reasoning", None)
        return level

    def note(self, subject: str, action: str, detail: str) -> None:
        """Report an adjustment without raising, even if the call is `strict`.

        The arguments are the fields of `Adjustment`. The user also gets a warning if `subject` is
        the name of an option.
        """
        self.adjustments.append(Adjustment(subject, action, detail))

    def _report(self, option: str, action: str, detail: str) -> None:
        adjustment = Adjustment(option, action, detail)
        if self.strict:
            raise ConfigurationError(
                f"{self.provider}: strict=True, and this call would have {adjustment}."
            )
        self.adjustments.append(adjustment)


@dataclass(slots=True)
class BodyPart:
    """One part of a multipart request or response, such as an uploaded file."""

    name: str
    """The name of the form field."""

    data: bytes = field(repr=False)
    _: KW_ONLY
    media_type: str | None = None
    filename: str | None = None


@dataclass(slots=True, repr=False)
class HTTPRequest:
    """The HTTP request that a dialect or a codec asks the client to send.

    ::

        HTTPRequest(url, {"model": "m"})  # JSON
        HTTPRequest(url, {"model": "m"}, files=[BodyPart("file", data)])  # a multipart form
        HTTPRequest(url, content=data, headers={"content-type": "audio/wav"})  # raw bytes
    """

    url: str
    """The full URL. Build it with `endpoint.url(path)`."""

    body: dict[str, Any] | None = None
    """JSON data, or None for no body. An `InlineMedia` can be used in place of a string."""

    _: KW_ONLY
    method: str = "POST"

    headers: dict[str, str] = field(default_factory=dict)
    """Headers to add to those from `Dialect.headers`."""

    files: Sequence[BodyPart] | None = None
    """Files to upload. The request is then a multipart form, and `body` holds its other fields. A
    list in `body` repeats its field."""

    content: bytes | None = None
    """Bytes to send as the body, instead of `body` or `files`. Give their type in `headers`."""

    delay: float = 0.0
    """For a request that `Codec.decode` yields: the seconds to wait before it is sent."""

    save_to: IO[bytes] | None = None
    """For a codec: a file to write a successful response's body to, instead of keeping it in
    `response.content`."""
