"""The sources of an answer, in one form for every provider.

They are kept in a message as one `Opaque` part that no provider is sent, so that a saved
conversation needs no new format.
"""

import dataclasses
import zlib
from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, TypeGuard

from llmplug._data.parts import Opaque
from llmplug._dataclass import dataclass

_ORIGIN = "llmplug:citations"


@dataclass(slots=True, frozen=True)
class Citation:
    """A source that the provider cited. `reply.text[start:end]` is the passage that it supports."""

    url: str | None = None
    """The source's URL, or None if it has none, as with an uploaded file."""

    title: str | None = None
    """The source's title, if the provider gave one."""

    start: int | None = None
    """Where the passage starts in the reply's text, in characters. None if the provider gave no
    position, or if the text has been edited since."""

    end: int | None = None
    """Where the passage ends. None in the same cases as `start`."""

    _: KW_ONLY

    quote: str | None = None
    """The words quoted from the source, if the provider gave them."""


_TYPES = {"url": str, "title": str, "start": int, "end": int, "quote": str}


def citations_part(citations: Iterable[Citation], text: str) -> Opaque:
    """Return the part that keeps the citations of this text."""
    native = {"citations": list(map(dataclasses.asdict, citations)), "text_crc": _checksum(text)}
    return Opaque(origin=_ORIGIN, native=native)


def holds_citations(part: object) -> TypeGuard[Opaque]:
    return isinstance(part, Opaque) and part.origin == _ORIGIN


def citations_in(parts: Iterable[object], text: str) -> list[Citation]:
    found = []
    for part in filter(holds_citations, parts):
        placed = part.native.get("text_crc") == _checksum(text)
        found += [_read(saved, placed) for saved in part.native.get("citations") or ()]
    return found


def _read(saved: dict[str, Any], placed: bool) -> Citation:
    """A later version may have saved more fields."""
    fields = {name: saved[name] for name, kind in _TYPES.items() if type(saved.get(name)) is kind}
    return Citation(**fields if placed else fields | {"start": None, "end": None})


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))
