"""Separates thinking that a model wrote between tags at the very start of its answer."""

from collections.abc import Callable

from llmplug._wire.request import Request
from llmplug.errors import ConfigurationError

_TAGS = ("think", "reasoning", "seed:think", "mm:think")
_LONE_TAG = (
    "the text closes </think> without opening it. If the chat template opens the tag, pass "
    "think_tags='open' to read what comes before as reasoning"
)


class ThinkTags:
    """Separates reasoning from the answer, for models that start their text with `<think>`.

    A decoder passes the text through it, in pieces of any size::

        tags = ThinkTags(request, reply.text, lambda text, tag: reply.reasoning(text))
        tags.write("<think>Hm.</thi")
        tags.write("nk>Hello")
        tags.flush()

    It calls `answer(text)` for the answer and `thinking(text, tag)` for the reasoning, and follows
    the request's option `think_tags`. That is True by default, False to leave the text alone, or
    "open" if the chat template has already opened the tag.
    """

    tags: tuple[str, ...]
    """The names of the tags to look for."""

    starts_inside: bool
    """Whether the text starts inside `<think>`. Set it to False if reasoning comes separately."""

    unclosed: str | None
    """While a tag is open, its text with any whitespace before it. Otherwise None."""

    def __init__(
        self, request: Request, answer: Callable[[str], None], thinking: Callable[[str, str], None]
    ) -> None:
        self._request = request
        self._setting = request.options.get("think_tags", True)
        self._answer = answer
        self._thinking = thinking
        self._blank: list[str] = []
        self._held = ""
        self._tag = ""
        self.tags = _TAGS
        self.starts_inside = self._setting == "open"
        self.unclosed = None
        # What reads the next piece, or None once the rest is answer. A bound method would be a
        # cycle, which keeps the request in memory until the garbage collector runs.
        self._reader: Callable[[ThinkTags, str], None] | None = None
        if self._setting:
            self._reader = ThinkTags._before

    def write(self, text: str) -> None:
        """Take the next piece of the content."""
        if self._reader is None:
            self._answer(text)
        else:
            self._reader(self, text)

    @staticmethod
    def check(request: Request) -> None:
        """Raise ConfigurationError if the option `think_tags` is invalid. Call it in `encode`."""
        value = request.options.get("think_tags", True)
        if not isinstance(value, bool) and value != "open":
            raise ConfigurationError(
                f"think_tags must be True or False, or 'open', not {value!r}.", setting="think_tags"
            )

    def report_lone_tag(self, answer: str) -> None:
        """Add a hint to try `think_tags="open"` if the whole answer has an unmatched `</think>`."""
        before, closed, _ = answer.partition("</think>")
        if closed and self._setting is True and not self._tag and "<think>" not in before:
            self._request.note("reply", "unchanged", _LONE_TAG)

    def flush(self) -> None:
        """Emit any text that was held back as the possible start of a tag. Call it at the end."""
        if self._reader is ThinkTags._before:
            self._begin_without_a_tag()
        if held := self._held:
            self._held = ""
            self._thinking(held, self._tag)

    def _begin_without_a_tag(self) -> None:
        held, self._held = "".join(self._blank) + self._held, ""
        self._blank.clear()
        if held and self.starts_inside:
            self._tag, self.unclosed, self._reader = "think", "", ThinkTags._inside
            self._inside(held)
        elif held:
            self._reader = None
            self._answer(held)

    def _before(self, text: str) -> None:
        if not self._held:
            start = text.lstrip()
            self._blank.append(text[: len(text) - len(start)])
            text = start
        self._held += text
        if text and self._held[0] != "<":
            self._begin_without_a_tag()
            return
        for tag in self.tags:
            opening = f"<{tag}>"
            if self._held.startswith(opening):
                rest, self._held = self._held[len(opening) :], ""
                self.unclosed = "".join(self._blank) + opening
                self._blank.clear()
                self._tag, self._reader = tag, ThinkTags._inside
                self._inside(rest)
                return
        if not any(f"<{tag}>".startswith(self._held) for tag in self.tags):
            self._begin_without_a_tag()

    def _inside(self, text: str) -> None:
        closing = f"</{self._tag}>"
        thought, closed, rest = (self._held + text).partition(closing)
        self._held = ""
        if closed:
            self._reader, self.unclosed = ThinkTags._after, None
        elif (start := thought.rfind("<")) >= 0 and closing.startswith(thought[start:]):
            thought, self._held = thought[:start], thought[start:]
        if thought:
            self._thinking(thought, self._tag)
        self._after(rest)

    def _after(self, text: str) -> None:
        if text := text.lstrip():
            self._reader = None
            self._answer(text)
