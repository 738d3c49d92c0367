"""Recognises the events and replies that hold only text, as most do. They need few checks."""

from itertools import compress
from typing import Any

_MESSAGE = frozenset({"role", "content"})
_CHOICE = frozenset({"index", "delta", "logprobs", "finish_reason"})
_WHOLE_CHOICE = _CHOICE - {"delta"} | {"message"}
_EVENT = frozenset(
    {"id", "object", "created", "model", "choices", "usage", "service_tier"}
    | {"system_fingerprint", "obfuscation"}
)
_OTHER_SHAPE = (LookupError, TypeError, ValueError, AttributeError)


def is_plain(message: Any) -> bool:
    """Say whether every field but the role and the content is empty, as null or [] is."""
    return _MESSAGE.issuperset(compress(message, message.values()))


def plain_delta(event: Any) -> str | None:
    """Return an event's text, if it holds nothing else."""
    if not _EVENT.issuperset(event) or event.get("usage") or event.get("object") == "error":
        return None
    try:
        [choice] = event["choices"]
        delta = choice["delta"]
        if choice["index"] or choice.get("finish_reason") is not None or len(delta) > 1:
            return None
        text = delta.get("content")
    except _OTHER_SHAPE:
        return None
    return text if type(text) is str and _CHOICE.issuperset(choice) else None


def plain_answer(data: Any) -> str | None:
    """Return a whole reply's text, if it ended normally and holds nothing else but usage."""
    try:
        [choice] = data["choices"]
        text = choice["message"]["content"]
        if data["object"] == "error" or choice["index"] or choice["finish_reason"] != "stop":
            return None
        known = _EVENT.issuperset(data) and _WHOLE_CHOICE.issuperset(choice)
        has_no_tag = type(text) is str and "<" not in text
        return text if known and has_no_tag and is_plain(choice["message"]) else None
    except _OTHER_SHAPE:
        return None
