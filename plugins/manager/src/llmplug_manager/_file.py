"""Finds the config file and parses it."""

import os
import re
import tomllib
from pathlib import Path

from llmplug import ConfigurationError
from llmplug.plugin import user_file
from llmplug_manager._document import Document

_MAX_BYTES = 2**20
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")


def read(given: str | os.PathLike[str] | None) -> Document:
    """Only the user's own file may be missing: any other was asked for by name."""
    named = os.environ.get("LLMPLUG_CONFIG", "").strip() or None if given is None else given
    path = user_file("config", "config.toml") if named is None else Path(os.path.expanduser(named))
    if path is None:
        return Document()
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        if named is None and missing and not path.is_symlink():
            return Document()
        origin = ", which LLMPLUG_CONFIG names" if named and given is None else ""
        raise ConfigurationError(
            f"Can't read the config file {path}{origin}: {error.strerror}."
        ) from None
    return _parse(path, data)


def _parse(path: Path, data: bytes) -> Document:
    if len(data) > _MAX_BYTES:
        raise ConfigurationError(f"{path}: a config file may be 1 MiB at most.")
    try:
        text = data.decode("utf-8-sig")
        return Document(path, text, tomllib.loads(text))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"{path}, line {line}: not UTF-8, which TOML must be. Save the file as UTF-8."
    except RecursionError:
        problem = f"{path}: its values are nested too deeply."
    except ValueError as error:
        problem = _syntax(path, text, str(error))
    # Raised out here, since those exceptions hold the file's content.
    raise ConfigurationError(problem)


def _syntax(path: Path, text: str, complaint: str) -> str:
    position = _POSITION.search(complaint)
    if position is None:
        return f"{path}: not valid TOML: {complaint}."
    lines = text.split("\n")
    number = int(position[1] or len(lines))
    column = f", column {position[2]}" if position[2] else ""
    cause = complaint[: position.start()]
    advice = _advice(cause, lines[number - 1].removesuffix("\r"))
    return f"{path}, line {number}{column}: not valid TOML: {cause}.{advice}"


def _advice(cause: str, line: str) -> str:
    if "\r" in line or "\0" in line:
        return " Save the file as UTF-8, with LF or CRLF line ends."
    if cause.startswith("Cannot"):
        return " Each key and each [table] may be written once."
    if "\\" in cause or "hex value" in cause:
        return " Put text that has backslashes in 'single quotes'."
    if odd := re.search(r"[\u00a0\u200b\ufeff\u2018\u2019\u201c\u201d]", line):
        return f" The line holds U+{ord(odd[0]):04X}. Use plain spaces and straight quotes."
    if ";" in line:
        return " A comment begins with #, commas part a list, and no line ends with a semicolon."
    if cause == "Invalid value":
        return " Text goes in quotes, and true and false are in lower case."
    return ' A line is a [table], a key = "value", or a comment that begins with #.'
