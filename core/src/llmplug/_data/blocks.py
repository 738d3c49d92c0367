"""Converts the messages that callers pass, including dicts, into messages made of parts.

The caller's objects are never changed. Anything that can't be converted is reported or raises.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from llmplug._data.audio_video import Attachment, Audio, Video
from llmplug._data.jsontext import parse_arguments
from llmplug._data.media import Document, Image
from llmplug._data.messages import Message, Messages
from llmplug._data.parts import InvalidToolCall, Opaque, Part, Reasoning, Text, ToolCall
from llmplug._data.response import Adjustment
from llmplug._data.spelling import suggestion
from llmplug.errors import InvalidRequestError

_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system"}
_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls", "tool_call_id", "is_error"})
_TEXT_KEYS = frozenset({"type", "text"})
_TOOL_USE_KEYS = frozenset({"type", "id", "name", "input", "thought_signature"})
_TOOL_CALL_KEYS = frozenset({"type", "id", "function", "index"})
# Each block that holds a file: the part that it makes, and the key of its URL or its base64.
_MEDIA_BLOCKS: dict[str, tuple[type[Attachment], str]] = {
    "image_url": (Image, "url"),
    "file": (Document, "file_data"),
    "input_audio": (Audio, "data"),
    "audio_url": (Audio, "url"),
    "video_url": (Video, "url"),
}


def read_messages(messages: Messages, adjustments: list[Adjustment]) -> list[Message]:
    """Return checked messages whose content is a str or a list of parts."""
    if isinstance(messages, str):
        return [Message("user", messages)]
    if not _is_listed(messages):
        kind = type(messages).__name__
        raise InvalidRequestError(f"messages must be a str or a list of messages, not {kind}.")
    read = []
    for position, given in enumerate(messages):
        # Most of a long history is this, which needs none of the other checks.
        if type(given) is dict and len(given) == 2:
            role, content = given.get("role"), given.get("content")
            if type(content) is str and (role == "user" or role == "assistant"):
                read.append(Message(role, content))
                continue
        left_out: list[str] = []
        try:
            read.append(_read_message(given, left_out))
        except (ValueError, InvalidRequestError) as problem:
            raise InvalidRequestError(f"messages[{position}]: {problem}") from None
        for key in left_out:
            detail = f"the key {key!r} has no place in a message"
            adjustments.append(Adjustment(f"messages[{position}]", "dropped", detail))
    return read


def read_texts(texts: Iterable[str], taker: str = "The operation") -> list[str]:
    """Return an operation's texts as a list. One str is one text."""
    if not _is_listed(texts):
        raise InvalidRequestError(f"{taker} takes a list of str, not {type(texts).__name__}.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for position, text in enumerate(listed):
        if not isinstance(text, str):
            raise InvalidRequestError(f"texts[{position}] is {type(text).__name__}, not str.")
    return listed


def _is_listed(given: object) -> bool:
    # The checks for abstract classes are slow.
    if type(given) is list:
        return True
    return isinstance(given, Iterable) and not isinstance(given, bytes | Mapping)


def _read_message(given: object, left_out: list[str]) -> Message:
    content: Any
    if isinstance(given, Message):
        role, content, calls = given.role, given.content, None
        call_id, is_error = given.tool_call_id, given.is_error
    elif isinstance(given, dict | Mapping):
        role, content, calls = given.get("role", ""), given.get("content"), given.get("tool_calls")
        call_id, is_error = given.get("tool_call_id"), bool(given.get("is_error"))
        # A result's tool name is known from its call, so nothing is lost with it.
        _note_extras(given, _MESSAGE_KEYS | {"name"} if role == "tool" else _MESSAGE_KEYS, left_out)
    else:
        raise ValueError(f"expected a Message or a dict, not {type(given).__name__}.")

    if not isinstance(role, str) or role not in _ROLES:
        raise ValueError(
            f"unknown role {role!r}.{suggestion(role, _ROLES)} "
            "The roles are system, user, assistant and tool."
        )
    if role == "tool" and not isinstance(call_id, str):
        raise ValueError("a tool result needs the tool_call_id of the call that it answers.")
    if role != "tool" and call_id:
        raise ValueError(f"tool_call_id belongs on a tool result, but the role is {role!r}.")
    if calls or not isinstance(content, str):
        content = _read_content(role, content, calls, left_out)
    return Message(_ROLES[role], content, call_id, is_error=is_error)


def _read_content(role: str, content: object, calls: object, left_out: list[str]) -> list[Part]:
    if content is None and role == "assistant":
        content = []
    elif isinstance(content, str):
        content = [content] if content else []
    if not isinstance(content, list | tuple):
        raise ValueError(f"content must be a str or a list of parts, not {type(content).__name__}.")
    parts = [_read_part(block, left_out) for block in content]
    if calls:
        if not isinstance(calls, list | tuple):
            raise ValueError(f"tool_calls must be a list, not {type(calls).__name__}.")
        parts += [_read_call(call, left_out) for call in calls]
    for part in parts:
        _check(part, role)
    return parts


def _read_part(block: Any, left_out: list[str]) -> Part:
    if isinstance(block, Text | ToolCall | Reasoning | Opaque | InvalidToolCall | Attachment):
        return block
    if isinstance(block, str):
        return Text(block)
    if not isinstance(block, Mapping):
        raise ValueError(f"content can't hold a {type(block).__name__}.")
    kind = block.get("type")
    if kind == "text":
        _note_extras(block, _TEXT_KEYS, left_out)
        return Text(_required(block, "text"))
    if kind == "tool_use":
        _note_extras(block, _TOOL_USE_KEYS, left_out)
        name, signature = _required(block, "name"), block.get("thought_signature")
        return ToolCall(name, block.get("input"), block.get("id"), signature)
    if isinstance(kind, str) and kind in _MEDIA_BLOCKS:
        _note_extras(block, frozenset({"type", kind}), left_out)
        return _read_media(kind, _required(block, kind), left_out)
    raise ValueError(
        f"content blocks of type {kind!r} can't be sent. "
        f"Use one of: text, tool_use, {', '.join(_MEDIA_BLOCKS)}."
    )


def _read_media(kind: str, fields: object, left_out: list[str]) -> Attachment:
    """A dict may come from anyone, so what it names is only ever taken as a URL."""
    make, key = _MEDIA_BLOCKS[kind]
    fields = {key: fields} if isinstance(fields, str) else fields
    if not isinstance(fields, Mapping) or not isinstance(fields.get(key), str):
        form = "base64" if key == "data" else "a URL"
        raise ValueError(f"a block of type {kind!r} needs its {key!r}, as {form}.")
    url, name, known = fields[key], fields.get("filename"), {key, "filename"}
    if key == "data":
        # The bytes tell their own format.
        url = url if url.startswith("data:") else f"data:;base64,{url}"
        known.add("format")
    elif kind == "file" and url.startswith(("data:audio/", "data:video/")):
        make = Audio if url.startswith("data:audio/") else Video
    _note_extras(fields, frozenset(known), left_out)
    return make(url=url, name=name and str(name))


def _read_call(call: object, left_out: list[str]) -> Part:
    if isinstance(call, ToolCall | InvalidToolCall):
        return call
    if not isinstance(call, Mapping) or not isinstance(call.get("function"), Mapping):
        raise ValueError("each of tool_calls must be a ToolCall, or a dict with id and function.")
    _note_extras(call, _TOOL_CALL_KEYS, left_out)
    name, arguments = _required(call["function"], "name"), call["function"].get("arguments")
    call_id = call.get("id") or ""
    if not isinstance(arguments, str):
        return ToolCall(name, arguments, call_id)
    try:
        return ToolCall(name, parse_arguments(arguments), call_id)
    except ValueError as problem:
        return InvalidToolCall(name=name, arguments=arguments, id=call_id, error=str(problem))


def _check(part: Part, role: str) -> None:
    if isinstance(part, Attachment):
        if role in ("system", "developer"):
            raise ValueError("a system message holds only text.")
        return
    if role != "assistant" and not isinstance(part, Text):
        raise ValueError(f"only an assistant message can hold a {type(part).__name__}.")
    if isinstance(part, Text | Reasoning):
        if not isinstance(part.text, str):
            raise ValueError(f"text must be a str, not {type(part.text).__name__}.")
    elif not isinstance(part, Opaque):
        if not isinstance(part.name, str) or (isinstance(part, ToolCall) and not part.name):
            raise ValueError("a tool call needs a name.")
        if not isinstance(part.id, str):
            raise ValueError(f"the id of the call to {part.name!r} must be a str.")
        if isinstance(part, ToolCall) and not isinstance(part.tool_args, dict):
            raise ValueError(f"the arguments of the call to {part.name!r} must be a dict.")


def _required(block: Mapping[str, Any], key: str) -> Any:
    if key not in block:
        raise ValueError(f"a block lacks its {key!r}.")
    return block[key]


def _note_extras(given: Mapping[str, Any], known: frozenset[str], left_out: list[str]) -> None:
    if not known.issuperset(given):
        left_out += [key for key, value in given.items() if value and key not in known]
