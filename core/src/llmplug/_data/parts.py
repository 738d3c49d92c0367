"""The pieces of a message.

A part from a reply may carry `native`: JSON that only its issuer understands, such as a
signature. `origin` names that issuer, and `native` is sent to no one else.
"""

from dataclasses import KW_ONLY, field
from typing import Any, TypeAlias

from llmplug._data.audio_video import Attachment
from llmplug._data.spelling import either
from llmplug._dataclass import dataclass

Native: TypeAlias = dict[str, Any]


@dataclass(slots=True)
class Text:
    """A piece of text in a message's content."""

    text: str
    _: KW_ONLY

    origin: str | None = None
    """The provider that issued this part's private data, which is sent to no other provider."""

    native: Native | None = field(default=None, repr=False)
    """Private data that the provider needs to get back with this part. Don't change it."""


@dataclass(slots=True)
class Reasoning:
    """The model's reasoning, as a part of an assistant message."""

    text: str
    """The reasoning. It is empty if the provider sent it only in encrypted form."""

    _: KW_ONLY

    origin: str | None = None
    """The provider that issued this part's private data, which is sent to no other provider."""

    native: Native | None = field(default=None, repr=False)
    """Private data that the provider needs to get back with this part. Don't change it."""


@dataclass(slots=True, kw_only=True)
class Opaque:
    """A part of a reply that llmplug has no type for, such as the record of a web search.

    It stays in the conversation, and is sent back only to the provider that produced it.
    """

    origin: str | None
    """The provider that issued this part's private data, which is sent to no other provider."""

    native: Native = field(repr=False)
    """The part as JSON data, in the provider's own form."""


@dataclass(slots=True, init=False)
class ToolCall:
    """A complete request from the model to run a tool.

    Answer it with `Message("tool", text, call.id)`, or let `run` do that for you.
    """

    tool_name: str
    """Another name for `name`."""

    tool_args: dict[str, Any]
    """Another name for `arguments`."""

    tool_call_id: str
    """Another name for `id`."""

    thought_signature: str | None = field(repr=False)
    """A signature that some providers attach to a call and need to get back."""

    origin: str | None
    """The provider that issued this part's private data, which is sent to no other provider."""

    native: Native | None = field(repr=False)
    """Private data that the provider needs to get back with this part. Don't change it."""

    def __init__(
        self,
        tool_name: str | None = None,
        tool_args: dict[str, Any] | None = None,
        tool_call_id: str | None = None,
        thought_signature: str | None = None,
        *,
        name: str | None = None,
        arguments: dict[str, Any] | None = None,
        id: str | None = None,
        origin: str | None = None,
        native: Native | None = None,
    ) -> None:
        name = either("tool_name", tool_name, "name", name)
        if name is None:
            raise TypeError("ToolCall needs a name")
        arguments = either("tool_args", tool_args, "arguments", arguments)
        self.tool_name = name
        self.tool_args = {} if arguments is None else arguments
        self.tool_call_id = either("tool_call_id", tool_call_id, "id", id) or ""
        self.thought_signature = thought_signature
        self.origin = origin
        self.native = native

    @property
    def name(self) -> str:
        """The name of the tool."""
        return self.tool_name

    @name.setter
    def name(self, value: str) -> None:
        self.tool_name = value

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments, parsed from JSON."""
        return self.tool_args

    @arguments.setter
    def arguments(self, value: dict[str, Any]) -> None:
        self.tool_args = value

    @property
    def id(self) -> str:
        """The call's id, which the tool's result must give as its `tool_call_id`."""
        return self.tool_call_id

    @id.setter
    def id(self, value: str) -> None:
        self.tool_call_id = value


@dataclass(slots=True, kw_only=True)
class InvalidToolCall:
    """A tool call that must not be run, for example because its arguments were cut short."""

    name: str
    """The name of the tool."""

    arguments: str
    """The arguments, as the text that arrived."""

    id: str
    """The call's id, which the tool's result must give as its `tool_call_id`."""

    error: str
    """Why the call is invalid."""

    thought_signature: str | None = field(default=None, repr=False)
    """A signature that some providers attach to a call and need to get back."""

    origin: str | None = None
    """The provider that issued this part's private data, which is sent to no other provider."""

    native: Native | None = field(default=None, repr=False)
    """Private data that the provider needs to get back with this part. Don't change it."""


class AsPart:
    """Marks a field that holds a part, so that pydantic keeps the part's class."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from llmplug._data.typed.part_field import part_schema

        return part_schema()


Part: TypeAlias = Text | Reasoning | ToolCall | InvalidToolCall | Opaque | Attachment
