"""Opens the log's file, and defines its format."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from llmplug import ConfigurationError
from llmplug.plugin import user_file

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"llmp")
_PATIENCE_SECONDS = 60

# A conversation is a chain of turns, from its last back to its first, so a call adds only what is
# new. System messages have their own chain, since a change there would otherwise renew every turn.
# In `calls` the long texts come last, where sums and filters needn't read past them.
_SCHEMA = f"""
CREATE TABLE messages (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, json TEXT NOT NULL);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, parent INTEGER, message INTEGER NOT NULL
);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT, conversation INTEGER, time REAL NOT NULL,
    duration REAL NOT NULL, kind TEXT NOT NULL, model TEXT NOT NULL, usual_url INTEGER NOT NULL,
    system_turn INTEGER, last_turn INTEGER, messages_version INTEGER,
    prompt_tokens INTEGER, completion_tokens INTEGER, cost REAL, usage TEXT, finish_reason TEXT,
    error TEXT, options TEXT NOT NULL, response TEXT NOT NULL, prompt TEXT NOT NULL
);
CREATE INDEX calls_by_turn ON calls (last_turn);
CREATE INDEX calls_by_conversation ON calls (conversation);
CREATE INDEX calls_by_model ON calls (model);
CREATE VIRTUAL TABLE words USING fts5 (text, content='', columnsize=0);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION}
"""


def default_path() -> Path:
    if path := user_file("data", "logs.db"):
        return path
    raise ConfigurationError("logs: there is no home folder. Set XDG_DATA_HOME, or give a path.")


@contextlib.contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Commit at the end. A missing log reads as empty, and only writing creates it.

    Each transaction has its own connection, so there is none to close, share or fork.
    """
    try:
        if write and not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Closing any descriptor of a file drops the process's locks on it, so never reopen one.
            with contextlib.suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
        with _connect(path if path.exists() else ":memory:") as database:
            # Always, since pages that are merely rearranged would also keep copies of a text.
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if _has_tables(database, path):
                yield database
            elif write:
                yield _with_tables(database)
            else:
                with _connect(":memory:") as empty:
                    yield _with_tables(empty)
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigurationError(f"Can't use the log {path}: {cause}.") from None


def _connect(name: Path | str) -> contextlib.closing[sqlite3.Connection]:
    database = sqlite3.connect(name, timeout=_PATIENCE_SECONDS, isolation_level=None)
    database.row_factory = sqlite3.Row
    return contextlib.closing(database)


def _has_tables(database: sqlite3.Connection, path: Path) -> bool:
    application, version, changes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if (application, version, changes) == (0, 0, 0):
        return False
    if application != _APPLICATION_ID:
        raise ConfigurationError(f"{path} is a database, but not a log of llmplug.")
    if version != VERSION:
        raise ConfigurationError(
            f"The log {path} has format version {version}, and this llmplug-logs reads "
            f"{VERSION}. Upgrade llmplug to open it."
        )
    return True


def _with_tables(database: sqlite3.Connection) -> sqlite3.Connection:
    # executescript would commit first, and another process could then make them too.
    for statement in _SCHEMA.split(";"):
        database.execute(statement)
    return database
