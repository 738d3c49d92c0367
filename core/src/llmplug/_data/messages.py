"""One turn of a conversation, as callers hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

from llmplug._data.citations import Citation, citations_in
from llmplug._data.parts import AsPart, Text
from llmplug._dataclass import dataclass


@dataclass(slots=True)
class Message:
    """One turn of a conversation.

    ::

        Message("user", "Hello")
        Message("user", ["What is this?", Image("cat.png")])
        Message("tool", "12 degrees", call.id)
    """

    role: str
    """Who is speaking: "system", "user", "assistant" or "tool"."""

    content: str | list[Annotated[Any, AsPart]]
    """A `str`, or a list of strings, dict blocks and parts such as `Image` and `ToolCall`."""

    tool_call_id: str | None = None
    """In a tool's result: the id of the call that it answers."""

    _: KW_ONLY

    is_error: bool = False
    """In a tool's result: True if the tool failed."""

    @property
    def text(self) -> str:
        """The message's text, without reasoning or tool calls."""
        if isinstance(self.content, str):
            return self.content
        return "".join(_text_of(part) for part in self.content or ())

    @property
    def citations(self) -> list[Citation]:
        """The sources that the provider cited in an assistant message."""
        return [] if isinstance(self.content, str) else citations_in(self.content or (), self.text)


def _text_of(part: object) -> str:
    if isinstance(part, Text):
        return part.text
    if isinstance(part, Mapping) and part.get("type") == "text":
        return str(part.get("text", ""))
    return part if isinstance(part, str) else ""


Messages: TypeAlias = str | Sequence[Message | Mapping[str, Any]]
