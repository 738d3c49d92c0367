"""Where plugins keep a user's files."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pathlib import Path

_IN_HOME = {"config": "~/.config", "data": "~/.local/share", "state": "~/.local/state"}


def user_file(kind: Literal["config", "data", "state"], name: str) -> Path | None:
    """Return the path for one of the user's files, or None if there is no home folder.

    ::

        user_file("data", "notes.db")  # ~/.local/share/llmplug/notes.db

    `XDG_CONFIG_HOME`, `XDG_DATA_HOME` and `XDG_STATE_HOME` move the three folders, unless they are
    relative paths. Neither the file nor its folder is created.
    """
    from pathlib import Path

    in_home = os.path.expanduser(_IN_HOME[kind])
    for folder in (os.environ.get(f"XDG_{kind.upper()}_HOME", ""), in_home):
        # A relative one would lead into the working directory, which may be anyone's.
        if os.path.isabs(folder):
            return Path(folder, "llmplug", name)
    return None
