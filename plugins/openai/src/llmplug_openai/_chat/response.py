"""Reads Chat Completions replies from any host. A whole message is read as one large delta."""

import re
from typing import Any

from llmplug import ProviderError, ProviderUnavailableError
from llmplug.plugin import Decoder
from llmplug_openai._chat.calls import Calls
from llmplug_openai._chat.choices import Choices
from llmplug_openai._chat.content import Content
from llmplug_openai._chat.details import Details
from llmplug_openai._chat.makers import marked
from llmplug_openai._chat.media import read_image
from llmplug_openai._chat.plain import is_plain, plain_answer, plain_delta
from llmplug_openai._chat.sources import cite_output, tell_of_executed_tools
from llmplug_openai._chat.thinking import plain_text
from llmplug_openai._chat.usage import read_usage
from llmplug_openai._errors import error_event, gives_reason, is_failure, raise_if_failed

_FINISH_REASONS = {
    word: reason
    for reason, words in {
        "stop": "stop eos eos_token end_turn stop_sequence",
        "length": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
        "tool_calls": "tool_calls tool_call function_call tool_use",
        "content_filter": "content_filter content_filtered sensitive refusal safety recitation "
        "prohibited_content guardrail_intervened",
    }.items()
    for word in words.split()
}
_FAILED = ("error", "network_error", "insufficient_system_resource", "abort")
_NOT_FINISHED = (None, "", "null")
_KEEP_ALIVES = ("", "null", "ping", "keep-alive", ": keep-alive", ": keepalive")
_BOTCHED_CALL = r"(?i)malformed_(function_call|tool_use)|unexpected_tool_call"

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_REASONING_KEYS = frozenset(
    {*_REASONING_FIELDS, "reasoning_details", "thinking_blocks", "extra_content"}
)
_SIGNATURE_FIELDS = ("extra_content", "thought_signature", "reasoning_opaque")
_OUTPUT_FIELDS = ("annotations", "executed_tools")
_SOURCE_FIELDS = ("citations", "search_results")


def _is_last(choice: Any) -> bool:
    return choice.get("finish_reason") not in _NOT_FINISHED or bool(choice.get("error"))


class ChatDecoder(Decoder):
    _started = False

    def _start(self) -> None:
        """Set up the state, which a plain answer does without."""
        reply = self.reply
        self._started = self._streamed = True
        self._answered = self._had_delta = False
        self._refused = self._botched_call = False
        self._finish_said = False
        self._notice: Any = None
        """The latest event, if it has words but no choices. It is an error if nothing follows."""
        self._choices = Choices()
        self._content = Content(reply)
        self._details = Details()
        self._blocks = Details()
        self._calls = Calls(reply)
        self._signatures: dict[str, Any] = {}
        self._output: dict[str, Any] = {}

    def whole(self, data: Any) -> None:
        if not self._started:
            if self._read_plain_answer(data):
                return
            self._start()
        self._streamed = False
        if isinstance(data, list):
            raise_if_failed(self.dialect, data, "choices")
        self.event(data)
        others = self._choices.release()
        if others and not self._answered:
            self.event({"choices": [{**others[0], "index": 0}]})
        if not self._answered:
            if gives_reason(data):
                raise self.dialect.decode_error(None, data)
            raise ProviderError("The reply has no message in its choices.")
        if self.reply.finish_reason == "tool_calls" and not self._calls:
            # Some gateways give each block of one answer a choice of its own.
            for choice in data["choices"][1:]:
                self._read_calls(choice.get("message") or {})
        self._finish_said = True
        self._finish_unless_said()

    def frame(self, name: str, data: Any) -> None:
        if not self._started:
            self._start()
        word = data.strip()
        if word == "[DONE]":
            self.done = True
            self._read_held_choices()
            if self._answered and self._notice is None:
                self._finish_unless_said()
        elif name == "error":
            raise error_event(self.dialect, data)
        elif name != "ping" and word not in _KEEP_ALIVES:
            super().frame(name, data)

    def event(self, data: Any) -> None:
        if not self._started:
            self._start()
        self._read_ids(data)
        if self._had_delta and not self._choices.counts and (text := plain_delta(data)):
            # Most of a stream is this, which needs none of the other checks.
            self._notice = None
            self._content.write(text)
            return
        finished = None
        usage = data.get("usage") or (data.get("x_groq") or {}).get("usage")
        choices = data.get("choices")
        for given in filter(None, choices or ()):
            for choice in self._choices.take(given):
                self._read_choice(choice)
                usage = usage or choice.get("usage")
                if _is_last(choice):
                    finished = choice
        if usage:
            read_usage(self.reply, usage)
        if is_failure(data):
            raise self.dialect.decode_error(None, data)
        if choices or gives_reason(data):
            self._notice = None if choices else data
        for name in _SOURCE_FIELDS:
            if data.get(name):
                self._output[name] = data[name]
        if finished:
            self._read_finish(finished)

    def end(self) -> None:
        if not self._started:
            return
        self._read_held_choices()
        reply, details = self.reply, self._details.entries()
        self._content.end(has_calls=bool(self._calls), has_details=bool(details))
        self._calls.end(finish_said=self._finish_said)
        if self._botched_call and not self._calls:
            reply.metadata["failed_tool_call"] = True
        if details:
            self._signatures["reasoning_details"] = details
        if blocks := self._blocks.entries():
            signed = all(block.get("signature") or block.get("data") for block in blocks)
            (self._signatures if signed else self._output)["thinking_blocks"] = blocks
        if self._signatures:
            reply.add_opaque(marked({"fields": self._signatures}, reply.request))
        if self._output:
            reply.add_opaque({"output": self._output})
            cite_output(reply, self._output, self._content.sent)
        if self._notice is not None and reply.finish_reason is None:
            raise self.dialect.decode_error(None, self._notice)

    def _read_plain_answer(self, data: Any) -> bool:
        reply, text = self.reply, plain_answer(data)
        if not text or "think_tags" in reply.request.options:
            return False
        self._read_ids(data)
        reply.add_text(text)
        if usage := data.get("usage"):
            read_usage(reply, usage)
        reply.finish("stop", "stop")
        return True

    def _read_ids(self, data: Any) -> None:
        reply = self.reply
        if not reply.request_id or not reply.model:
            reply.request_id = reply.request_id or data.get("id")
            reply.model = reply.model or data.get("model")
        if tier := data.get("service_tier"):
            reply.metadata["service_tier"] = tier

    def _read_held_choices(self) -> None:
        """If the first choice never finished, those after it were the rest of its answer."""
        for choice in () if self._finish_said else self._choices.release():
            self._read_choice(choice)
            if _is_last(choice):
                self._read_finish(choice)

    def _read_finish(self, choice: Any) -> None:
        if choice.get("error"):
            raise self.dialect.decode_error(None, choice)
        native = choice["finish_reason"]
        # A router gives the upstream provider's word too.
        upstream = str(choice.get("native_finish_reason") or native)
        if native in _FAILED:
            message = f"The host gave up on the answer: {upstream}."
            raise ProviderUnavailableError(message, code=upstream)
        if upstream != "stop" and re.search(_BOTCHED_CALL, upstream):
            self._botched_call = True
        self._finish_said = True
        reason = "content_filter" if self._refused else _FINISH_REASONS.get(native.lower(), "other")
        # Gateways end with a "stop" of their own, which must not hide a cut.
        if reason != "stop" or self.reply.finish_reason not in ("length", "content_filter"):
            self.reply.finish(reason, native)

    def _finish_unless_said(self) -> None:
        if self.reply.finish_reason is None:
            self.reply.finish("content_filter" if self._refused else "stop")

    def _read_choice(self, choice: Any) -> None:
        delta, message = choice.get("delta"), choice.get("message")
        if self._streamed and delta is not None:
            self._read_message(delta)
            self._had_delta = self._had_delta or bool(self.reply.parts)
        elif not self._had_delta:
            self._read_message(delta if message is None else message)
        elif message and not self._calls:
            # A message after deltas repeats their text, but may be the first to show the calls.
            self._read_calls(message)

    def _read_message(self, message: Any) -> None:
        if message is None:
            return
        self._answered = True
        plain = is_plain(message)
        if not plain and not _REASONING_KEYS.isdisjoint(message):
            self._read_reasoning(message)
        content = message.get("content")
        if type(content) is str:
            self._content.write(content)
        elif content is not None:
            self._content.read_chunks(content)
        if not plain:
            self._read_the_rest(message)

    def _read_reasoning(self, message: Any) -> None:
        pieces = message.get("reasoning_details") or ()
        detailed = "".join([self._details.add(each, streamed=self._streamed) for each in pieces])
        blocks = message.get("thinking_blocks") or ()
        in_blocks = "".join([self._blocks.add(each, streamed=self._streamed) for each in blocks])
        # Hosts that send several of these put the same text in each.
        for field in _REASONING_FIELDS:
            if text := plain_text(message.get(field)):
                self._content.write_reasoning(text, field)
                return
        if detailed or in_blocks:
            self._content.write_reasoning(detailed or in_blocks, "reasoning")
        elif ((message.get("extra_content") or {}).get("google") or {}).get("thought"):
            self._content.splitter.tags = ("thought",)

    def _read_the_rest(self, message: Any) -> None:
        if refusal := message.get("refusal"):
            self._refused = True
            self._content.write_text(refusal)
        self._read_calls(message)
        for name in _SIGNATURE_FIELDS:
            if message.get(name):
                self._signatures[name] = message[name]
        for name in _OUTPUT_FIELDS:
            if message.get(name):
                self._output.setdefault(name, []).extend(message[name])
        tell_of_executed_tools(self.reply, message.get("executed_tools"))
        if any((audio := message.get("audio") or {}).values()):
            self._output.setdefault("audio", []).append(audio)
        for entry in message.get("images") or ():
            self._content.splitter.flush()
            if not read_image(self.reply, entry, "image"):
                self._output.setdefault("images", []).append(entry)

    def _read_calls(self, message: Any) -> None:
        calls = message.get("tool_calls") or ()
        for call in [calls] if isinstance(calls, dict) else filter(None, calls):
            self._read_call(call)
        legacy = message.get("function_call")
        if legacy and (legacy.get("name") or legacy.get("arguments")) and not self._calls.have_ids:
            self._read_call({"function": legacy})

    def _read_call(self, call: Any) -> None:
        self._content.splitter.flush()
        signatures = {key: call[key] for key in _SIGNATURE_FIELDS if call.get(key)}
        native = signatures and marked(signatures, self.reply.request)
        self._calls.read(call, native, streamed=self._streamed)
