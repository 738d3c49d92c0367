"""Images and documents. A file is read when its part is made, and a URL is never fetched."""

import base64
import binascii
import codecs
import os
import re
from dataclasses import field
from typing import Any, ClassVar, Self, TypeAlias

from llmplug._data.surrogates import repaired
from llmplug._dataclass import dataclass
from llmplug.errors import InvalidRequestError

MAX_MEDIA_BYTES = 50 * 2**20
"""The size limit for one image, document, audio file or video: 50 MiB."""

_PLAIN_TEXT = "text/plain"
# A data URL of text, or a file's name. A web address may hold anything, whatever its ending.
_NAMES_TEXT = r"(?is)^data:text/|^(?!data:|[a-z][a-z0-9+.-]+://).*\.(txt|md|markdown)$"

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(slots=True, init=False)
class Media:
    """Holds either `data` or a `url`."""

    data: bytes | None = field(repr=False)
    """The file's bytes, or None if the part has only a `url`."""

    url: str | None
    """The URL for the provider to fetch, or None if there is `data`. llmplug never fetches it."""

    media_type: str | None
    """The MIME type, such as "image/png". None for a URL whose type is unknown."""

    name: str | None
    """The file's name, if it is known."""

    origin: str | None
    """The provider that generated the file, if a model made it."""

    native: dict[str, Any] | None = field(repr=False)
    """Private data that the provider needs to get back with a generated file."""

    _KINDS: ClassVar[str]
    _SIGNATURES: ClassVar[dict[str, bytes]]

    def __init__(
        self,
        source: Source | None = None,
        media_type: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        data: bytes | None = None,
        url: str | None = None,
        name: str | None = None,
    ) -> None:
        """Make the part from exactly one path, bytes object or URL. A file is read at once.

        Args:
            source: A path, bytes or a URL. A `str` is taken as a path unless it starts like a URL.
            media_type: The MIME type, for a URL whose ending doesn't show it. The type of a file or
                of bytes is detected from the content.
            path: A path, never taken as a URL.
            data: The file's bytes.
            url: An http, https, data, gs or s3 URL. Use this for a string that you don't trust,
                since it never reads a local file.
            name: A name for the file. By default it comes from the path.

        Raises:
            InvalidRequestError: The file can't be read, is empty, is over 50 MiB or has an
                unsupported format.
        """
        if sum(each is not None for each in (source, path, data, url)) != 1:
            raise TypeError(f"{type(self).__name__} takes exactly one path, bytes object or URL")
        if isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)
        elif isinstance(source, str) and re.match(r"(?i)data:|[a-z][a-z0-9+.-]+://", source):
            url = source
        elif source is not None:
            path = source
        self.data = self.url = self.origin = self.native = None
        self.name, self.media_type = name, media_type
        label = name or f"The {type(self).__name__.lower()}"
        if path is not None:
            label = os.fspath(path)
            self.name = name or os.path.basename(label)
            data = _read(label)
        elif url is not None and url[:5].lower() == "data:":
            data = _decode(url, label)
        if data is None:
            self._take_url(url or "")
        else:
            self._take_data(bytes(data), label)

    @classmethod
    def _of(cls, **fields: Any) -> Self:
        """Make a part, unchecked, from what a provider produced or what was saved."""
        part = cls.__new__(cls)
        for name in ("data", "url", "media_type", "name", "origin", "native"):
            setattr(part, name, fields.get(name))
        return part

    @classmethod
    def _type_of(cls, data: bytes) -> str | None:
        found = (kind for kind, start in cls._SIGNATURES.items() if re.match(start, data[:1024]))
        return next(found, None)

    @classmethod
    def _type_named(cls, ending: str) -> str | None:
        ending = ending.replace("jpg", "jpeg")
        return next((kind for kind in cls._SIGNATURES if kind.endswith(f"/{ending}")), None)

    def _take_data(self, data: bytes, label: str) -> None:
        if not data:
            raise InvalidRequestError(f"{label} is empty.")
        if len(data) > MAX_MEDIA_BYTES:
            raise _too_large(label)
        self.data, self.media_type = data, self._type_of(data)
        if self.media_type is None:
            raise InvalidRequestError(f"{label} is unsupported: it is not {self._KINDS}.")

    def _take_url(self, url: str) -> None:
        if not re.fullmatch(r"(?i)https?://[^\s/]\S*|(?-i:gs|s3)://[^\s/]+/.+", url):
            raise InvalidRequestError(
                f"{url[:200]!r} is not an http, https or data URL, nor a file at gs:// or s3://."
            )
        ending = re.split(r"[?#]", url)[0].rpartition(".")[2].lower()
        self.url, self.media_type = url, self.media_type or self._type_named(ending)

    def to_base64(self) -> str:
        """Return the bytes in base64. Raises InvalidRequestError if the part has only a URL."""
        return base64.b64encode(self._bytes()).decode()

    def to_url(self) -> str:
        """Return the URL, or the bytes as a data URL."""
        return self.url or f"data:{self.media_type};base64,{self.to_base64()}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bytes to a file. Raises InvalidRequestError if the part has only a URL."""
        data = self._bytes()
        with open(path, "wb") as file:
            file.write(data)

    def _bytes(self) -> bytes:
        if self.data is None:
            raise InvalidRequestError(f"Only the URL {self.url} is held, and it is never fetched.")
        return self.data


class Image(Media):
    """A PNG, JPEG, GIF or WebP image, from a path, bytes or a URL."""

    __slots__ = ()
    _KINDS = "a PNG, JPEG, GIF or WebP image"
    _SIGNATURES: ClassVar[dict[str, bytes]] = {
        "image/png": rb"\x89PNG\r\n\x1a\n",
        "image/jpeg": rb"\xff\xd8\xff",
        "image/gif": rb"GIF8[79]a",
        "image/webp": rb"(?s)RIFF....WEBP",
    }


class Document(Media):
    """A PDF or plain text, from a path, bytes or a URL."""

    __slots__ = ()
    _KINDS = "a PDF. For plain text, pass media_type='text/plain'"
    # Readers accept the header anywhere in the first kilobyte. There it must end a line, so that
    # a text which mentions it isn't taken for a PDF.
    _SIGNATURES: ClassVar[dict[str, bytes]] = {
        "application/pdf": rb"(?s)%PDF-|.*%PDF-\d\.\d *[\r\n]"
    }

    def __init__(
        self,
        source: Source | None = None,
        media_type: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        data: bytes | None = None,
        url: str | None = None,
        name: str | None = None,
        text: str | None = None,
    ) -> None:
        """Take the same arguments as `Image`, or the document's content as `text`.

        A file is read as plain text if its name ends in .txt or .md, or if `media_type` is
        "text/plain". Otherwise it must be a PDF.
        """
        if text is not None:
            if data is not None or not isinstance(text, str):
                raise TypeError("text takes a str, in place of a path, bytes or a URL")
            data, media_type = repaired(text).encode(), _PLAIN_TEXT
        named = path or source
        named = os.fspath(named) if isinstance(named, str | os.PathLike) else url or ""
        if media_type is None and re.search(_NAMES_TEXT, named):
            media_type = _PLAIN_TEXT
        super().__init__(source, media_type, path=path, data=data, url=url, name=name)

    @property
    def text(self) -> str | None:
        """The text, or None for a PDF."""
        is_text = self.media_type == _PLAIN_TEXT and self.data is not None
        return self._bytes().decode(errors="replace") if is_text else None

    def _take_data(self, data: bytes, label: str) -> None:
        is_text = (self.media_type or "").startswith("text/") and not data.startswith(b"%PDF-")
        if not is_text or not 0 < len(data) <= MAX_MEDIA_BYTES:
            super()._take_data(data, label)
            return
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise InvalidRequestError(f"{label} is not UTF-8 text. Save it as that, or pass text=.")
        if not text.strip():
            raise InvalidRequestError(f"{label} is empty.")
        self.data, self.media_type = text.encode(), _PLAIN_TEXT

    def _take_url(self, url: str) -> None:
        if (self.media_type or "").startswith("text/"):
            raise InvalidRequestError(
                f"{url[:200]!r} is text, which no provider fetches. Pass text=."
            )
        super()._take_url(url)
        self.media_type = "application/pdf"


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_MEDIA_BYTES:
                raise _too_large(path)
            return file.read(MAX_MEDIA_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidRequestError(f"Can't read {path[:200]}: {cause}.") from None


def _decode(url: str, label: str) -> bytes:
    header, _, encoded = url.partition(",")
    if len(encoded) > MAX_MEDIA_BYTES * 3 // 2:
        raise _too_large(label)
    try:
        if header.endswith(";base64"):
            return base64.b64decode("".join(encoded.split()), validate=True)
    except (binascii.Error, ValueError):
        pass
    raise InvalidRequestError(f"{label} has a data URL that is not valid base64.")


def _too_large(label: str) -> InvalidRequestError:
    return InvalidRequestError(f"{label} is over the limit of {MAX_MEDIA_BYTES >> 20} MiB.")
