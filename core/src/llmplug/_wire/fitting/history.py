"""Fits a conversation to what one provider accepts.

Fitting is deterministic, so prompt caches keep hitting. It never changes the caller's messages,
and it reports each change that it makes.
"""

import re
from collections.abc import Sequence

from llmplug._data.audio_video import Attachment, Audio
from llmplug._data.citations import holds_citations
from llmplug._data.jsontext import to_json
from llmplug._data.media import Document, Image
from llmplug._data.messages import Message
from llmplug._data.parts import Opaque, Part, Reasoning, Text, ToolCall
from llmplug._wire.fitting.pairing import Pair, pair_calls
from llmplug._wire.request import Request, ToolResult, Turn
from llmplug._wire.rules import HistoryRules
from llmplug.errors import InvalidRequestError

_NO_RESULT = "This call was not run, so it has no result."
_OPENING = "(The conversation begins.)"


def fit_history(
    request: Request, messages: Sequence[Message], rules: HistoryRules, origin: str
) -> bool:
    """Fill `request.turns` and `request.system`, and return whether a turn holds tools' results."""
    fitting = _Fitting(request, messages, rules, origin)
    fitting.run()
    return fitting.has_results


class _Fitting:
    """The work on one history."""

    def __init__(
        self, request: Request, messages: Sequence[Message], rules: HistoryRules, origin: str
    ) -> None:
        self.request = request
        self.messages = messages
        self.rules = rules
        self.origin = origin
        self.turns = request.turns
        self.system = [request.system] if request.system else []
        self.pairs: dict[int, list[Pair]] = {}
        self.has_results = False

    def run(self) -> None:
        turns, last_role, paired = self.turns, "", False
        for position, message in enumerate(self.messages):
            role, content = message.role, message.content
            if type(content) is not str or role == "tool":
                if not paired:
                    self.pairs, paired = pair_calls(self.messages, self.rules), True
            elif role != last_role and role != "system" and content and not content.isspace():
                # Most of a long history is this, which no rule changes.
                turns.append(Turn(role, [Text(content)]))
                last_role = role
                continue
            if role == "user":
                self.add(position, Turn("user", self.user_parts(position, message)))
            elif role == "assistant":
                self.add_assistant(position, message)
            elif role == "system":
                self.add_system(position, message)
            last_role = turns[-1].role if turns else ""
        if not self.turns:
            raise InvalidRequestError("The conversation is empty: it needs a user message.")
        if self.rules.system == "none" and self.system:
            self.fold_system()
        if self.rules.user_first and self.turns[0].role != "user":
            self.turns.insert(0, Turn("user", [Text(_OPENING)]))
            self.request.note("messages", "added", "an opening user turn, which must come first")
        self.request.system = "\n\n".join(self.system)

    def note(self, position: int, action: str, detail: str) -> None:
        self.request.note(f"messages[{position}]", action, detail)

    def is_blank(self, text: str) -> bool:
        return not text or (not self.rules.blank_text and text.isspace())

    def add(self, position: int, turn: Turn) -> None:
        if self.rules.merge_turns and self.turns and self.turns[-1].role == turn.role:
            self.turns[-1].parts += turn.parts
            self.note(position, "moved", f"joined to the {turn.role} turn before it")
        else:
            self.turns.append(turn)

    def add_system(self, position: int, message: Message) -> None:
        text = _joined(message)
        if self.is_blank(text):
            self.note(position, "dropped", "an empty system message")
        elif self.turns and self.rules.system == "anywhere":
            self.turns.append(Turn("system", [Text(text)]))
        else:
            self.system.append(text)
            if self.turns:
                self.note(position, "moved", "system text is taken only at the start")

    def fold_system(self) -> None:
        if self.turns[0].role != "user":
            self.turns.insert(0, Turn("user", []))
        self.turns[0].parts.insert(0, Text("\n\n".join(self.system)))
        self.system.clear()
        self.request.note("messages", "moved", "system text is sent in the first user turn")

    def user_parts(self, position: int, message: Message) -> list[Part]:
        content = message.content
        given = [content] if isinstance(content, str) else content
        parts: list[Part] = []
        for part in given:
            if isinstance(part, Attachment):
                parts.append(self.as_text(position, part) or self.media(position, part))
            elif not self.is_blank(text := part if isinstance(part, str) else part.text):
                parts.append(Text(text))
        if not parts:
            raise InvalidRequestError(f"messages[{position}] is an empty user message.")
        if len(parts) < len(given):
            self.note(position, "dropped", "blank text")
        return parts

    def as_text(self, position: int, part: Attachment) -> Text | None:
        """Return a text document as words, if the provider has no other place for one."""
        text = part.text if isinstance(part, Document) and not self.rules.text_documents else None
        if text is None:
            return None
        self.note(position, "changed", "a text document is sent as text")
        name = f" name={to_json(part.name)}" if part.name else ""
        return Text(f"<document{name}>\n{text}\n</document>")

    def media(self, position: int, part: Attachment) -> Attachment:
        fetched = self.fetches(part)
        scheme = (part.url or "http:").partition(":")[0].lower()
        if scheme not in ("http", "https"):
            fetched = scheme in self.rules.bucket_schemes
        if part.data is None and not fetched:
            kind = "URL" if scheme in ("http", "https") else f"{scheme}:// URL"
            raise InvalidRequestError(
                f"messages[{position}] has {part.url}, but this provider takes no {kind} there, "
                "and llmplug never fetches one. Pass its bytes or a path."
            )
        if not part.native:
            return part
        # A generated image, sent as input: its signature belongs to the turn that it came in.
        return part._of(data=part.data, url=part.url, media_type=part.media_type, name=part.name)

    def fetches(self, part: Attachment) -> bool:
        if isinstance(part, Image | Document):
            return self.rules.image_urls if isinstance(part, Image) else self.rules.document_urls
        return self.rules.audio_urls if isinstance(part, Audio) else self.rules.video_urls

    def add_assistant(self, position: int, message: Message) -> None:
        content = message.content
        pairs = self.pairs.get(position, [])
        unfitted = iter(pairs)
        parts: list[Part] = []
        for given in [Text(content)] if isinstance(content, str) else content:
            part: Part | None
            if isinstance(given, Text):
                part = self.text(position, given)
            elif holds_citations(given):
                part = None
            elif isinstance(given, Reasoning | Opaque | Attachment):
                part = self.private(position, given)
            else:
                part = self.call(position, next(unfitted))
            if part is not None:
                parts.append(part)
        if not parts:
            self.note(position, "dropped", "an assistant turn with nothing to send")
            return
        self.add(position, Turn("assistant", parts))
        if pairs := [pair for pair in pairs if _is_sent(pair)]:
            self.sign(position, parts)
            self.add_results(position, pairs)

    def text(self, position: int, part: Text) -> Text | None:
        if part.native:
            if part.origin == self.origin:
                return part
            self.note(position, "dropped", f"data that {_issuer(part)} attached to its text")
            part = Text(part.text)
        if self.is_blank(part.text):
            self.note(position, "dropped", "blank text")
            return None
        return part

    def private(self, position: int, part: Reasoning | Opaque | Attachment) -> Part | None:
        if part.origin == self.origin:
            return part
        kind = (
            "a provider-specific part" if isinstance(part, Opaque) else type(part).__name__.lower()
        )
        self.note(position, "dropped", f"{kind} from {_issuer(part)}")
        return None

    def call(self, position: int, pair: Pair) -> ToolCall | None:
        """Return a copy of the call, which the rest of the fitting is free to change."""
        given = pair.call
        if not _is_sent(pair):
            self.note(position, "dropped", f"the invalid, unanswered call {given.id!r}")
            return None
        call = ToolCall(self.name(given.name), {}, pair.id)
        if call.name != given.name:
            self.note(position, "changed", f"the tool name {given.name!r} is sent as {call.name!r}")
        if isinstance(given, ToolCall):
            call.tool_args = given.tool_args
        else:
            self.note(position, "changed", f"the invalid call {given.id!r} has no arguments")
        if pair.id != given.id:
            self.note(position, "changed", f"the tool call id {given.id!r} is sent as {pair.id!r}")
        if given.origin == self.origin:
            call.origin, call.native = given.origin, given.native
            call.thought_signature = given.thought_signature
        elif given.origin is None and self.rules.bare_signatures and not given.native:
            call.thought_signature = given.thought_signature
        elif given.thought_signature or given.native:
            kind = "signature" if given.thought_signature else "data"
            self.note(position, "dropped", f"the {kind} from {_issuer(given)} on {given.id!r}")
        return call

    def name(self, given: str) -> str:
        if re.fullmatch(self.rules.tool_name, given):
            return given
        if any(tool.name == given for tool in self.request.tools):
            return given
        return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", given)[:64] or "unnamed"

    def sign(self, position: int, parts: list[Part]) -> None:
        first = next(part for part in parts if isinstance(part, ToolCall))
        if self.rules.placeholder_signature and not first.thought_signature:
            first.thought_signature = self.rules.placeholder_signature
            self.note(position, "added", f"a placeholder signature on the call {first.id!r}")

    def add_results(self, position: int, pairs: list[Pair]) -> None:
        if not self.rules.ordered_results:
            pairs = sorted(pairs, key=lambda pair: pair.result or len(self.messages))
        results = []
        moved: list[Part] = []
        expected = position + 1
        for pair in pairs:
            name = self.name(pair.call.name)
            if pair.result is None:
                results.append(ToolResult(pair.id, name, _NO_RESULT, True))
                self.note(position, "added", f"an error result for the unanswered {pair.call.id!r}")
                continue
            message = self.messages[pair.result]
            results.append(ToolResult(pair.id, name, _joined(message), message.is_error))
            if not isinstance(message.content, str):
                moved += self.attach(pair.result, results[-1], message.content)
            if pair.result != expected:
                self.note(pair.result, "moved", "a tool result must follow its call, in order")
            expected += 1
        self.turns.append(Turn("tool", results))
        self.has_results = True
        if moved:
            self.turns.append(Turn("user", moved))

    def attach(self, position: int, result: ToolResult, parts: list[Part]) -> list[Part]:
        """Put a result's media in it, or return the parts that must follow it instead."""
        media = []
        for part in parts:
            if isinstance(part, Attachment) and (text := self.as_text(position, part)):
                result.text = "\n\n".join(filter(None, (result.text, text.text)))
            elif isinstance(part, Attachment):
                media.append(self.media(position, part))
        held = [each for each in media if isinstance(each, Image | Document)]
        if not media or (self.rules.media_in_results and len(held) == len(media)):
            result.media = held
            return []
        result.text = "\n\n".join(filter(None, (result.text, "(Its files follow.)")))
        holds = "no audio or video" if self.rules.media_in_results else "only text"
        self.note(position, "moved", f"a tool result holds {holds}, so its files follow it")
        return [Text(f"The files from the call {result.id} to {result.name}:"), *media]


def _is_sent(pair: Pair) -> bool:
    return isinstance(pair.call, ToolCall) or pair.result is not None


def _joined(message: Message) -> str:
    content = message.content
    if isinstance(content, str):
        return content
    return "\n\n".join(part.text for part in content if isinstance(part, Text))


def _issuer(part: Part) -> str:
    return part.origin or "an unknown origin"
