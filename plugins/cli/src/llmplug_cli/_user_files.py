"""The small files that commands keep in the user's config folder: JSON, with a version."""

import json
import os
from collections.abc import Callable
from typing import Any

from llmplug_cli._failures import SaveError, cause

_VERSION = 1
_MOST_BYTES = 1 << 20
_PATIENCE_SECONDS = 10.0


class UserFile:
    """`NAME.json`, which holds an object under `NAME`. Only its owner can read it."""

    def __init__(self, name: str, is_valid: Callable[[Any], bool], shape: str) -> None:
        """`is_valid` checks each value of that object. `shape` tells the user what it accepts."""
        self._name, self._is_valid, self._shape = name, is_valid, shape
        # As `llmplug.plugin.user_file`, but a command that calls no model doesn't import the core.
        folders = (os.environ.get("XDG_CONFIG_HOME", ""), os.path.expanduser("~/.config"))
        # A relative one would lead into the working directory, which may be anyone's.
        folder = next(filter(os.path.isabs, folders), None)
        self.path = os.path.join(folder, "llmplug", f"{name}.json") if folder else ""

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def read(self) -> dict[str, Any]:
        return self._parse(self._content())

    def change(self, edit: Callable[[dict[str, Any]], object]) -> None:
        """Have `edit` change the entries. If another command changes them too, it runs again."""
        from llmplug_cli._shared_file import SharedFile

        if not self.path:
            raise _failure("There is no home folder. Set HOME or XDG_CONFIG_HOME.")
        file = SharedFile(self.path, _PATIENCE_SECONDS, private=True)
        saved = False
        while not saved:
            old = self._content()
            entries = self._parse(old)
            edit(entries)
            whole = {"format": f"llmplug-{self._name}", "version": _VERSION, self._name: entries}
            try:
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                saved = file.replace(old, f"{json.dumps(whole, indent=1)}\n".encode())
            except OSError as error:
                raise SaveError(f"Can't save {self.path}: {cause(error)}.") from None

    def _content(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                content = file.read(_MOST_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise _failure(f"Can't read {self.path}: {cause(error)}.") from None
        if len(content) > _MOST_BYTES:
            raise _failure(f"Can't read {self.path}: it is over the limit of 1 MiB.")
        return content

    def _parse(self, content: bytes) -> dict[str, Any]:
        if not content.strip():
            return {}
        whole, problem = None, f"it is not llmplug's file of {self._name}"
        try:
            whole = json.loads(content)
        except (ValueError, RecursionError) as error:
            # Only the line is told, since the error may quote a key.
            line = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
            problem = f"it is not valid JSON{line}"
        if isinstance(whole, dict) and whole.get("format") == f"llmplug-{self._name}":
            version, entries = whole.get("version"), whole.get(self._name)
            if type(version) is int and version > _VERSION:
                raise _failure(
                    f"{self.path} has format version {version}, and this llmplug reads "
                    f"{_VERSION}. Upgrade llmplug to open it."
                )
            if version != _VERSION:
                damage = f'"version" must be the number {_VERSION}'
            elif not isinstance(entries, dict):
                damage = f'"{self._name}" must be an object'
            elif wrong := [name for name, each in entries.items() if not self._is_valid(each)]:
                damage = f"the entry {wrong[0]!r} must be {self._shape}"
            else:
                return entries
            problem = f"it is damaged: {damage}"
        raise _failure(f"Can't read {self.path}: {problem}. Correct it, or delete it.")


def _failure(message: str) -> Exception:
    from llmplug import ConfigurationError

    return ConfigurationError(message)
