"""Runs one call of any operation: its extensions, batches, attempts and checks."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from llmplug._calls.attempts import attempt
from llmplug._calls.chain import Chain
from llmplug._calls.model import Model, Prepared
from llmplug._calls.operation import Operation
from llmplug._contracts.calls import Call
from llmplug._data.events import ToolCallEnd, events_of
from llmplug._data.response import Adjustment, LLMResponse
from llmplug._data.results import total_usage
from llmplug._runtime.steps import Abandoned, Steps, relay
from llmplug._runtime.waiting import Deadline, FirstOutputDeadline
from llmplug._wire.assembly import Assembler
from llmplug.errors import IncompleteResponseError, LLMError

if TYPE_CHECKING:
    from llmplug._calls.filtering import Filtering

_ASKED = ("messages", "tools", "system_prompt", "texts", "options")


class RunningCall:
    """A call from its first check to its result. Making one raises for most mistakes."""

    def __init__(self, chain: Chain, call: Call, read: list[Adjustment]) -> None:
        """`read` holds what was changed in reading the messages."""
        self.chain = chain
        self.asked = self.latest = call
        """The caller's call, and the last that a wrapper made of it."""
        self.deadline: Deadline | None = None
        self.filters: list[Filtering] = []
        """Those that events now pass through, the outermost first."""
        self.wants_part_ends = False
        self._operation: Operation[Any] = call.operation
        self._read = read
        self._reply: Assembler | None = None
        # Once a filter has ended, these stand in for what the assembler knows.
        self._filtered: LLMResponse | None = None
        self._streamed: bool | None = None
        self._streamed_text: str | None = None
        self._streamed_calls: dict[str, str] = {}
        self._checked: tuple[LLMResponse, object] | None = None
        self.answered = False
        self._timestamp = datetime.now(UTC)
        self._began = time.perf_counter()
        if call.options:
            chain.check_options(call)
        if chain.extensions is not None:
            chain.extensions.check_kind(call.kind)
        self._take(call)
        self._model = self._models_of(call)[0]
        # A wrapper may yet make an embedding's request valid, as by shortening its texts.
        early = self._pieces and call.kind != "embed"
        self._current = self._prepare(0, self._model) if early else None

    def start_clock(self, deadline: Deadline | None = None) -> None:
        seconds = self.asked.options.get("deadline", self.chain.first.defaults.get("deadline"))
        self.deadline = deadline or (Deadline(seconds) if seconds else None)

    def steps(self, deadline: Deadline | None = None, *, announce_calls: bool = True) -> Steps[Any]:
        """The clock starts here, unless the call is a step under an earlier step's `deadline`."""
        chain, call = self.chain, self.asked
        self.start_clock(deadline)
        try:
            if chain.extensions is not None:
                result = yield from chain.extensions.around(self)
            elif self.wants_part_ends:
                result = yield from self.deliver(self.answer(call))
            else:
                result = yield from self.answer(call)
        except BaseException as error:
            self.keep_progress(error)
            raise
        self.answered = True
        if call.stream and announce_calls and result.tool_calls:
            yield [ToolCallEnd(each) for each in result.tool_calls]
        return result

    def answer(self, call: Call) -> Steps[Any]:
        """Ask the models. This is what the innermost wrapper proceeds to."""
        self.check_can_proceed()
        was, operation = self._call, self._operation
        changed = call is not was and any(getattr(call, n) is not getattr(was, n) for n in _ASKED)
        # The pieces are copies, so they would miss a mask that edits `texts` in place.
        if changed or (call.texts and self.chain.extensions is not None):
            self._take(call)
        models, results = self._models_of(call), []
        try:
            for number in range(len(self._pieces)):
                prepare = functools.partial(self._prepare, number)
                result = yield from attempt(
                    models,
                    prepare,
                    self._send,
                    call.attempts,
                    self.deadline,
                    self.has_streamed,
                    operation.repeatable,
                )
                results.append(self._completed(result))
                if len(self._pieces) > 1:
                    self._prepared.clear()
        except LLMError as error:
            began = self._reply is not None and self._reply.parts
            if error.partial is None and (began or isinstance(error, IncompleteResponseError)):
                error.partial = self._assembled()
            self._streamed_text = error.partial.text if error.partial else None
            raise
        result = results[0] if call.kind == "chat" else self._joined(results)
        if isinstance(result, LLMResponse):
            self._streamed_text = result.text
            self._check_unless_filtered(result)
            if self.filters:
                self._streamed_calls = _arguments_of(result)
        return result

    def check_can_proceed(self) -> None:
        if self.has_streamed():
            raise self._too_late("repeat a call")

    def as_streamed(self, steps: Steps[LLMResponse]) -> Steps[LLMResponse]:
        """A filter builds its reply from events, so an edit made after them would be lost."""
        reply = yield from steps
        if self.has_streamed():
            if reply.text != self._streamed_text:
                raise self._too_late("change the text of a reply")
            now = _arguments_of(reply)
            if any(now.get(id, was) != was for id, was in self._streamed_calls.items()):
                raise self._too_late("change a tool call in a reply")
        return reply

    def deliver(self, steps: Steps[Any]) -> Steps[Any]:
        """Hold what the wrappers settle on to every promise, and play what wasn't streamed."""
        if not self.asked.stream:
            return self._accept((yield from steps))
        from llmplug._calls.filtering import SeenEvents

        seen = SeenEvents(keep_part_ends=self.wants_part_ends)
        reply = self._accept((yield from relay(steps, seen.pass_on)))
        if self.wants_part_ends:
            yield seen.missing(reply)
        elif not self.has_streamed():
            yield events_of(reply)
        return reply

    def output_form(self) -> Any:
        """Return how `output=` was fitted for the model that is answering, or None without it."""
        output = getattr(self._current and self._current.check, "output", None)
        return output and output.fitted

    def has_streamed(self) -> bool:
        """Say whether output has gone outwards, after which the call can't be repeated."""
        if self._streamed is not None:
            return self._streamed
        return self._reply is not None and self._reply.delivered

    def end_filters(self, depth: int, streamed: bool, reply: LLMResponse | None) -> None:
        """The filter at this depth has ended, and only what it let through has gone outwards."""
        del self.filters[depth:]
        self._filtered = reply
        self._streamed, self._streamed_text = streamed, reply.text if reply else None
        self._streamed_calls = _arguments_of(reply) if reply else {}

    def check_filtered(self, reply: LLMResponse) -> None:
        """Give the wrappers outside the last filter a model's reply checked, with its `output`."""
        if self._reply is not None and not self.filters:
            self._accept(reply)

    def partial(self, from_filter: int = 0) -> LLMResponse | None:
        """Return what has arrived of a reply, as the filters have let it through."""
        reply = self._filtered or self._assembled()
        for each in reversed(self.filters[from_filter:]):
            reply = reply and each.rebuild(reply)
        return reply

    def keep_progress(self, error: BaseException) -> None:
        """Give a cancellation or Ctrl-C the `partial` that our own errors have."""
        if not isinstance(error, Exception | GeneratorExit | Abandoned):
            vars(error)["partial"] = None if self.answered else self.partial()

    def _models_of(self, call: Call) -> Sequence[Model]:
        if call.targets is self.chain.targets:
            return self.chain.models
        return [self.chain.models[target.position] for target in call.targets]

    def _take(self, call: Call) -> None:
        """Make this the call to send. A fallback's request is prepared only if its turn comes."""
        self._call = call
        self._prepared: dict[tuple[int, int], Prepared] = {}
        self._pieces: Sequence[Sequence[str]] = [()]
        if not self._operation._like_a_chat:
            # The smallest limits, since any target may get any piece.
            limits = [_limits(model, call) for model in self._models_of(call)]
            max_texts, max_bytes = map(min, zip(*limits, strict=True))
            self._pieces = self._split(call, max_texts, max_bytes)

    def _split(self, call: Call, max_texts: int, max_bytes: int) -> list[Sequence[str]]:
        try:
            pieces = list(self._operation.split(call.texts, max_texts, max_bytes))
        except Exception as raised:
            error = self.chain.first.to_llm_error(raised)
        else:
            # Without texts there is nothing to split, but messages must still be sent.
            return pieces if pieces or not call.messages else [()]
        raise error

    def _prepare(self, number: int, model: Model) -> Prepared:
        key = number, model.target.position
        if key not in self._prepared:
            self._prepared[key] = model.prepare(self._call, self._pieces[number], self._read)
        return self._prepared[key]

    def _send(self, prepared: Prepared) -> Steps[Any]:
        self._model, self._current = prepared.model, prepared
        self._streamed = self._filtered = None
        reply = self._reply = Assembler(prepared.request, prepared.model.backend.origin)
        reply.timestamp = self._timestamp
        if self.asked.stream and (self.wants_part_ends or self.filters):
            reply.announce_part_ends()
        deadline = self.deadline
        if seconds := prepared.first_output_timeout:
            deadline = FirstOutputDeadline(seconds, deadline, lambda: reply.has_output)
        steps = prepared.send(reply, deadline)
        return steps if self._call.kind == "chat" else self._checked_piece(steps, prepared)

    def _checked_piece(self, steps: Steps[Any], prepared: Prepared) -> Steps[Any]:
        """Inside the attempt, so that a wrong result leads to a fallback."""
        result, wanted = (yield from steps), self._operation.result
        if not isinstance(result, wanted):
            raise TypeError(f"the result is {type(result).__name__}, not {wanted.__name__}")
        asked = dataclasses.replace(prepared.request, options=dict(prepared.options or {}))
        self._operation.check(asked, result)
        return result

    def _completed(self, result: Any) -> Any:
        assert self._current is not None
        request = self._current.request
        # A dialect may have repaired the request since it was prepared.
        if request.adjustments:
            self._model.warn(request.adjustments)
        result.provider = result.provider or request.provider
        result.model = result.model or request.model
        result.adjustments = request.adjustments + result.adjustments
        result.attempts = self._call.attempts
        if isinstance(result, LLMResponse):
            result.timestamp = self._timestamp
            result.duration = result.duration or time.perf_counter() - self._began
        return result

    def _joined(self, results: list[Any]) -> Any:
        usages = [each.usage for each in results]
        adjustments = dict.fromkeys(change for each in results for change in each.adjustments)
        try:
            whole = self._operation.join(results)
        except Exception as raised:
            error = self._model.to_llm_error(raised)
        else:
            whole.usage = total_usage(usages) if all(usages) else None
            metadata = (entry for each in (*results, whole) for entry in each.metadata.items())
            whole.metadata = dict(metadata)
            whole.provider = whole.provider or self._model.backend.name
            whole.model = whole.model or (results[0] if results else self._model.backend).model
            whole.adjustments, whole.attempts = list(adjustments), self._call.attempts
            return whole
        error.attempts = self._call.attempts
        raise error

    def _assembled(self) -> LLMResponse | None:
        if self._current is None or self._operation.result is not LLMResponse:
            return None
        reply = self._reply or Assembler(self._current.request, self._model.backend.origin)
        partial: LLMResponse = self._completed(reply.build(complete=False))
        return partial

    def _check_unless_filtered(self, reply: LLMResponse) -> None:
        try:
            self._check(reply, self._current)
        except LLMError:
            # A filter may yet make it right, as by putting back what a mask took out.
            if not self.filters:
                raise

    def _check(self, reply: LLMResponse, prepared: Prepared | None) -> None:
        if prepared is not None and prepared.check is not None:
            try:
                prepared.check(reply)
            except LLMError as error:
                error.partial, error.attempts = reply, self._call.attempts
                # The cause quotes the answer, in which a server may have echoed the key.
                self._model.to_llm_error(error)
                raise
        if self.chain.extensions is not None or self.wants_part_ends:
            self._checked = reply, _content_of(reply)

    def _accept(self, result: Any) -> Any:
        if not isinstance(result, LLMResponse):
            return result
        if self.has_streamed() and result.text != self._streamed_text:
            raise self._too_late("change the text of a reply")
        checked = self._checked
        if not checked or checked[0] is not result or checked[1] != _content_of(result):
            result.parts = result._current_parts()
            self._check(result, self._prepare(0, self._author_of(result)))
        return result

    def _author_of(self, reply: LLMResponse) -> Model:
        """Output is read by the schema that its target was sent. Servers add dates to an id."""
        models = self._models_of(self.asked)
        named = [model for model in models if model.target.provider == reply.provider]
        same = [model for model in named if reply.model.startswith(model.target.model)]
        return (same or named or [self._model])[0]

    def _too_late(self, to: str) -> LLMError:
        error = LLMError(f"An extension can't {to} whose output has been streamed.")
        error.partial, error.attempts = self.partial(), self._call.attempts
        return error


def _limits(model: Model, call: Call) -> tuple[int, int]:
    """Return the most texts and bytes in one request. `batch_size` may be the provider's own."""
    support = model.backend.support(call.operation)
    assert support is not None
    is_ours = support.options is not None and "batch_size" not in support.options
    asked = call.options_for(model.target).get("batch_size") if is_ours else None
    return asked or support.max_texts, support.max_bytes


def _content_of(reply: LLMResponse) -> object:
    """What the checks read. A wrapper may change it in place."""
    return reply.text, repr(reply.tool_calls), len(reply.images), reply.finish_reason


def _arguments_of(reply: LLMResponse) -> dict[str, str]:
    return {each.id: repr(each.arguments) for each in reply.tool_calls}
