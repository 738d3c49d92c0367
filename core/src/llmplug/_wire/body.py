"""Encodes request bodies, and parses response bodies."""

import base64
import functools
import io
import json
import marshal
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY
from typing import Any

from llmplug._data.audio_video import Attachment
from llmplug._data.jsontext import ENCODER_SETTINGS, from_json, to_json, to_utf8
from llmplug._dataclass import dataclass
from llmplug._wire.request import BodyPart, HTTPRequest
from llmplug._wire.sizes import MAX_JSON_VALUES, check_values
from llmplug.errors import IncompleteResponseError, ProviderError

# A multiple of three, so that only the last piece is padded.
_PIECE_BYTES = 48 * 1024
# Much deeper, and C would overflow its stack before it reached the recursion limit.
_SAFE_DEPTH = 1000
_MAX_REMEMBERED_BYTES = 256 * 1024
# The encoder holds a string for every token until it ends, which is several times the JSON's size.
_ITEMS_AT_ONCE = 256
# Looking for cycles takes a quarter of the time, and the recursion limit finds them too.
_unchecked = json.JSONEncoder(check_circular=False, **ENCODER_SETTINGS)


@dataclass(slots=True)
class InlineMedia:
    """Use this in a request's JSON body in place of `part.to_base64()`, to save memory.

    With `as_url=True` it replaces `part.to_url()`. The base64 is written straight into the bytes
    that are sent, while a string would be copied five more times.
    """

    part: Attachment
    _: KW_ONLY
    as_url: bool = False


def encode_body(http: HTTPRequest) -> tuple[bytes, str]:
    """Return the bytes and their content type. Raises TypeError or ValueError for bad data."""
    if http.content is not None:
        if http.body or http.files:
            raise ValueError("its body is bytes, so it takes no fields, as from extra_body")
        return bytes(http.content), "application/octet-stream"
    if http.files is not None:
        return _form([*_fields(http.body or {}), *http.files])
    return b"" if http.body is None else _json(http.body), "application/json"


def _fields(body: dict[str, Any]) -> Iterator[BodyPart]:
    for name, given in body.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                yield BodyPart(name, to_utf8(value if isinstance(value, str) else to_json(value)))


def _form(parts: list[BodyPart]) -> tuple[bytes, str]:
    # Made after the parts, which therefore can't contain it.
    boundary = os.urandom(16).hex()
    pieces = []
    for part in parts:
        head = f"--{boundary}\r\nContent-Disposition: form-data; name={_quoted(part.name)}"
        if part.filename is not None:
            head += f"; filename={_quoted(part.filename)}"
        if part.media_type:
            if not part.media_type.isprintable():
                raise ValueError("a file's media type must be one line of text")
            head += f"\r\nContent-Type: {part.media_type}"
        pieces += [to_utf8(f"{head}\r\n\r\n"), part.data, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return b"".join(pieces), f"multipart/form-data; boundary={boundary}"


def _quoted(name: str) -> str:
    """Escape as browsers do, so that a file's name can't end its header."""
    escapes = {ord(character): f"%{ord(character):02X}" for character in '"\r\n\\'}
    return f'"{name.translate(escapes)}"'


def _json(body: dict[str, Any]) -> bytes:
    if sys.getrecursionlimit() <= _SAFE_DEPTH:
        try:
            return _plain_json(body)
        except (TypeError, RecursionError):
            # It holds media, or a mistake that the full encoder names.
            pass
    held: list[bytes] = []
    mark = ""

    def stand_in(value: object) -> str:
        nonlocal mark
        if not isinstance(value, InlineMedia):
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        part = value.part
        if part.data is None:
            return part.to_url() if value.as_url else part.to_base64()
        held.append(part.data)
        # Made after the body's text, which therefore can't contain it.
        mark = mark or os.urandom(16).hex()
        return f"data:{part.media_type};base64,{mark}" if value.as_url else mark

    outline = to_utf8(json.dumps(body, default=stand_in, **ENCODER_SETTINGS))
    return _filled(outline.split(mark.encode()), held) if held else outline


def _plain_json(body: dict[str, Any]) -> bytes:
    for name, value in body.items() if type(body) is dict else ():
        if name == "tools" or (type(value) is list and len(value) > _ITEMS_AT_ONCE):
            pieces = [piece for field in body.items() for piece in _pieces(*field)]
            pieces[0] = b"{" + pieces[0]
            pieces[-1] += b"}"
            return b",".join(pieces)
    return to_utf8(_unchecked.encode(body))


def _pieces(name: str, value: Any) -> list[bytes]:
    """Return one field's JSON, in pieces to be joined by commas."""
    # An application sends the same tools with every call, so their JSON is remembered.
    if name == "tools" and (exact := _exact(value)):
        return [_tools_field(exact)]
    if type(value) is not list or len(value) <= _ITEMS_AT_ONCE:
        return [_inside({name: value})]
    starts = range(_ITEMS_AT_ONCE, len(value), _ITEMS_AT_ONCE)
    pieces = [_inside({name: value[:_ITEMS_AT_ONCE]}).removesuffix(b"]")]
    pieces += [_inside(value[start : start + _ITEMS_AT_ONCE]) for start in starts]
    pieces[-1] += b"]"
    return pieces


def _inside(value: dict[str, Any] | list[Any]) -> bytes:
    """Return the JSON without its outer braces or brackets."""
    return to_utf8(_unchecked.encode(value)[1:-1])


def _exact(value: Any) -> bytes | None:
    """Unlike ==, these bytes show the order of keys and tell 1 from true, so no edit is missed."""
    try:
        exact = marshal.dumps(value)
    except ValueError:
        return None
    return exact if len(exact) <= _MAX_REMEMBERED_BYTES else None


@functools.lru_cache(maxsize=16)
def _tools_field(exact: bytes) -> bytes:
    return _inside({"tools": marshal.loads(exact)})


def _filled(around: list[bytes], held: list[bytes]) -> bytes:
    size = sum(map(len, around)) + sum((len(data) + 2) // 3 * 4 for data in held)
    # At its full size from the start, so that it is never moved.
    whole = io.BytesIO(bytes(size))
    for before, data in zip(around, [*held, b""], strict=True):
        whole.write(before)
        for start in range(0, len(data), _PIECE_BYTES):
            whole.write(base64.b64encode(data[start : start + _PIECE_BYTES]))
    return whole.getvalue()


def parse_body(body: bytes | bytearray, headers: Mapping[str, str]) -> Any:
    try:
        text = body.decode().removeprefix("\ufeff")
        del body
        if len(text) > MAX_JSON_VALUES:
            check_values(text)
        return from_json(text)
    except (ValueError, RecursionError) as error:
        if _ends_early(error):
            raise IncompleteResponseError("The reply ended in the middle of its JSON.") from None
        kind = headers.get("content-type", "no content type")
        raise ProviderError(f"The reply ({kind}) is not JSON: {error}. Check base_url.") from None


def _ends_early(error: Exception) -> bool:
    """Say whether more text could have made JSON of it. A gateway may end a cut body properly."""
    if isinstance(error, UnicodeDecodeError):
        return error.reason == "unexpected end of data"
    if not isinstance(error, json.JSONDecodeError) or error.msg == "Extra data":
        return False
    if not re.match(r"\s*[{\[]", error.doc):
        return False
    last_token = re.compile(r"[\w.+-]{0,5}").fullmatch(error.doc, error.pos)
    return bool(last_token) or error.msg.startswith("Unterminated string")
