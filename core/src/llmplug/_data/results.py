"""What the tool loop, `embed` and other operations return."""

from collections.abc import Iterable
from dataclasses import field
from typing import Any, Generic, TypeAlias

from llmplug._data.audio_video import Audio
from llmplug._data.events import ToolCallResult
from llmplug._data.messages import Message
from llmplug._data.parts import ToolCall
from llmplug._data.response import Adjustment, Attempt, LLMResponse, OutputT
from llmplug._dataclass import dataclass


@dataclass(slots=True, kw_only=True)
class RunResult(Generic[OutputT]):
    """The result of `run`. If `pending` isn't empty, the run is paused and not finished."""

    response: LLMResponse[OutputT]
    """The final reply, or in a paused run the reply that made the pending calls."""

    messages: list[Message]
    """The conversation that you passed, followed by every new turn, including the final reply."""

    usage: dict[str, int] | None
    """The token counts of all steps, added up. A step is one call to the model."""

    tool_results: list[ToolCallResult]
    """Each call that the model made, with its result or its error."""

    adjustments: list[Adjustment]
    """The adjustments of all steps."""

    pending: list[ToolCall] = field(default_factory=list)
    """The calls that `approve` deferred. Resume with `run(messages, tools, decisions=...)`."""

    responses: list[LLMResponse] = field(default_factory=list, repr=False, compare=False)
    """The reply of every step."""

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """One that an earlier version pickled lacks the last fields."""
        for name, value in {"pending": [], "responses": [], **state[1]}.items():
            setattr(self, name, value)


@dataclass(slots=True)
class Embeddings:
    """The result of `embed`."""

    vectors: list[list[float]] = field(repr=False)
    """One vector for each text, in the order of the texts."""

    usage: dict[str, int] | None = None
    """Token counts, or None unless every request reported them."""

    model: str = ""
    """The id of the model that answered."""

    provider: str = ""
    """The name of the provider that answered."""

    adjustments: list[Adjustment] = field(default_factory=list)
    """The changes that were made to the request to suit the provider."""

    attempts: list[Attempt] = field(default_factory=list, repr=False, compare=False)
    """Every attempt that the call made, including retries and fallbacks."""

    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    """Extra data from the provider and from extensions, such as "cost"."""


@dataclass(kw_only=True)
class Result:
    """The base class for the result of an operation. Subclass it as a dataclass.

    ::

        @dataclass
        class Verdicts(Result):
            flagged: list[bool]

    A codec may set `usage`, `model` and `metadata`. The client fills in the other fields.
    """

    usage: dict[str, int] | None = None
    """Token counts or other units of usage, or None if the provider sent none."""

    model: str = ""
    """The id of the model that answered."""

    provider: str = ""
    """The name of the provider that answered."""

    adjustments: list[Adjustment] = field(default_factory=list)
    """The changes that were made to the request to suit the provider."""

    attempts: list[Attempt] = field(default_factory=list, repr=False, compare=False)
    """Every attempt that the call made, including retries and fallbacks."""

    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    """Extra data from the provider and from extensions, such as "cost"."""


@dataclass
class TokenCount(Result):
    """The result of `count_tokens`."""

    tokens: int
    """The number of tokens in the prompt."""

    exact: bool = True
    """True if the provider counted them, and False if `tokens` is an estimate."""


@dataclass(slots=True)
class RankedDocument:
    """One entry of a `Ranking`."""

    index: int
    """The document's position in the list that you passed to `rerank`."""

    score: float
    """Its relevance to the query. Higher is better. Scores from different models don't compare."""


@dataclass
class Ranking(Result):
    """The result of `rerank`."""

    results: list[RankedDocument]
    """The documents' indexes and scores, best first."""


@dataclass(slots=True)
class Segment:
    """A passage of a transcript, with its place in the recording."""

    start: float
    """When the passage starts, in seconds from the start of the recording."""

    end: float
    """When the passage ends, in seconds from the start of the recording."""

    text: str
    """The words spoken."""

    speaker: str | None = None
    """A label for the speaker, if the model tells speakers apart."""


@dataclass
class Transcript(Result):
    """The result of `transcribe`."""

    text: str
    """The words spoken in the whole recording."""

    language: str | None = None
    """The language, as the provider names it, or None if it didn't say."""

    segments: list[Segment] = field(default_factory=list, repr=False)
    """Passages with timestamps. Empty if the provider gave none."""

    duration: float | None = None
    """The recording's length in seconds, or None if the provider didn't say."""


@dataclass
class Speech(Result):
    """The result of `speak`."""

    audio: Audio
    """The spoken text, as a playable file. Write it to disk with `audio.save(path)`."""


AnyResult: TypeAlias = LLMResponse | Embeddings | Result
"""Each has the fields of `Result`."""


def total_usage(usages: Iterable[dict[str, int] | None]) -> dict[str, int] | None:
    total: dict[str, int] = {}
    for usage in usages:
        for name, count in (usage or {}).items():
            if isinstance(count, int):
                total[name] = total.get(name, 0) + count
    return total or None
