"""Pairs tool calls with their results, and gives each call an id that the target takes."""

import re
from collections import deque
from collections.abc import Sequence

from llmplug._data.messages import Message
from llmplug._data.parts import InvalidToolCall, ToolCall
from llmplug._dataclass import dataclass
from llmplug._wire.rules import HistoryRules
from llmplug.errors import InvalidRequestError


@dataclass(slots=True, repr=False, eq=False)
class Pair:
    """A call, the id to send for it, and the position of the message that answers it."""

    call: ToolCall | InvalidToolCall
    id: str
    result: int | None = None


def pair_calls(messages: Sequence[Message], rules: HistoryRules) -> dict[int, list[Pair]]:
    """Return the calls of each assistant message, by that message's position."""
    pairs: dict[int, list[Pair]] = {}
    # Some hosts reuse ids, so a result answers the latest turn that has its id.
    waiting: dict[str, deque[Pair]] = {}
    ids = _Ids(rules)
    for position, message in enumerate(messages):
        if message.role == "tool":
            _answer(waiting, message.tool_call_id or "", position)
        elif not isinstance(message.content, str):
            this_turn: dict[str, deque[Pair]] = {}
            for part in message.content:
                if isinstance(part, ToolCall | InvalidToolCall):
                    pair = Pair(part, ids.assign(part.id))
                    pairs.setdefault(position, []).append(pair)
                    this_turn.setdefault(part.id, deque()).append(pair)
            waiting.update(this_turn)
    return pairs


def _answer(waiting: dict[str, deque[Pair]], call_id: str, position: int) -> None:
    if call_id not in waiting:
        raise InvalidRequestError(
            f"messages[{position}] is a tool result for {call_id!r}, but no earlier assistant "
            "message has a tool call with that id. Append reply.message before its results."
        )
    if not waiting[call_id]:
        raise InvalidRequestError(
            f"messages[{position}] is a second result for the tool call {call_id!r}."
        )
    waiting[call_id].popleft().result = position


class _Ids:
    """Each id depends only on the calls before it, so a longer history keeps its prefix."""

    def __init__(self, rules: HistoryRules) -> None:
        self._rules = rules
        self._used: set[str] = set()
        self._replacements: dict[str, int] = {}

    def assign(self, given: str) -> str:
        chosen = given
        if given in self._used or not re.fullmatch(self._rules.tool_id, given):
            chosen = self._replacement(given)
            while chosen in self._used:
                chosen = self._replacement(given)
        self._used.add(chosen)
        return chosen

    def _replacement(self, given: str) -> str:
        count = self._replacements[given] = self._replacements.get(given, 0) + 1
        return stable_id(f"{count}:{given}", self._rules.tool_id_length)


def stable_id(seed: str, length: int) -> str:
    """Return letters and digits that depend on the seed alone."""
    import hashlib

    return hashlib.sha256(seed.encode("utf-8", "backslashreplace")).hexdigest()[:length]
