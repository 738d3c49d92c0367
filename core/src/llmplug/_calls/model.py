"""One configured model: it prepares requests for its provider, and converts errors to LLMError."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from llmplug._backends.base import Backend, Send
from llmplug._contracts.adapter import RequestAdapter
from llmplug._contracts.calls import Call, Target
from llmplug._contracts.limiter import RateLimiter
from llmplug._contracts.provider import ProviderCapability
from llmplug._data.audio_video import Audio, Video
from llmplug._data.blocks import read_messages
from llmplug._data.media import Document, Image
from llmplug._data.messages import Message
from llmplug._data.response import Adjustment
from llmplug._data.tools import read_tools
from llmplug._dataclass import dataclass
from llmplug._policy.breaker import CircuitBreaker, Health
from llmplug._policy.retry import DEFAULT_MAX_RETRIES, RetryPolicy
from llmplug._registry import get_global_registry
from llmplug._runtime.redaction import to_llm_error
from llmplug._wire.fitting.history import fit_history
from llmplug._wire.fitting.tool_schemas import ToolSchemas
from llmplug._wire.options import TRANSPORT_OPTIONS, check_options, normalize_options
from llmplug._wire.request import Request
from llmplug.errors import AdjustmentWarning, ConfigurationError, LLMError

if TYPE_CHECKING:
    from llmplug._calls.rate_queue import RateQueue

Check: TypeAlias = Callable[[Any], None]

MODEL_SETTINGS = ("max_retries", "rate_limit")

# The other defaults are meant for chats.
_DEFAULTS_OF_EVERY_KIND = frozenset({*TRANSPORT_OPTIONS, "strict"}) - {"extra_body"}

_WORDS = {
    ProviderCapability.TOOLS: "tools",
    ProviderCapability.VISION: "images",
    ProviderCapability.DOCUMENTS: "documents",
    ProviderCapability.AUDIO: "audio in a message",
    ProviderCapability.VIDEO: "video",
    ProviderCapability.EMBEDDING: "embeddings",
    ProviderCapability.IMAGE_GENERATION: "image generation",
    ProviderCapability.STRUCTURED_OUTPUT: "structured output",
}


@dataclass(slots=True, repr=False, eq=False)
class Prepared:
    """A request that is ready to send to one model."""

    model: Model
    request: Request
    send: Send
    check: Check | None = None
    options: Mapping[str, Any] | None = None
    """As they were before encoding, which may use them up. None if no rate limit applies."""
    first_output_timeout: float | None = None


class Model:
    """A backend with its settings, at its place in one client's chain."""

    target: Target
    health: Health

    borrowed = False
    """Whether it belongs to another client, which was named as a fallback."""

    def __init__(
        self, backend: Backend, defaults: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> None:
        self.backend = backend
        self.defaults = defaults
        self.policy = RetryPolicy(settings.get("max_retries", DEFAULT_MAX_RETRIES))
        self.queue = _queue_for(settings.get("rate_limit"))
        self.tool_schemas = ToolSchemas(backend.tool_schema_rules, backend.strict_tool_schema_rules)
        self.output_retries = settings.get("output_retries")
        self._warned: set[str] = set()

    def borrow(self) -> Model:
        """Return a copy for another client, which shares its connections and its rate limit."""
        twin = copy.copy(self)
        twin.borrowed = True
        return twin

    def place(self, position: int, inherited: Mapping[str, Any], breaker: CircuitBreaker) -> None:
        backend = self.backend
        self.health = Health(breaker)
        self.target = Target(
            provider=backend.name,
            model=backend.model,
            position=position,
            base_url=backend.base_url,
            settings=backend.settings,
            defaults={**inherited, **self.defaults},
            protocol=backend.protocol,
            origin=backend.origin,
            option_names=backend.options,
            provider_tools=backend.provider_tools,
        )

    def prepare(self, call: Call, texts: Sequence[str], read: list[Adjustment]) -> Prepared:
        """`read` holds what was changed in reading the messages. Nothing is sent."""
        try:
            prepared = self._prepare(call, texts, read)
        except Exception as raised:
            error = self.to_llm_error(raised)
        else:
            # An operation in pieces warns once it has an answer, and not for each piece.
            if prepared.request.adjustments and not texts:
                self.warn(prepared.request.adjustments)
            return prepared
        raise error

    def _prepare(self, call: Call, texts: Sequence[str], read: list[Adjustment]) -> Prepared:
        backend, operation = self.backend, call.operation
        options = call.options_for(self.target)
        adapter = options.get("request_adapter") if operation._like_a_chat else None
        if adapter is not None:
            call = self._adapted(call, adapter, options)
            options = dict(call.options)
        request = Request(
            provider=backend.name,
            model=backend.model,
            system=call.system_prompt,
            texts=texts,
            operation=operation,
            tools=list(call.tools),
            stream=call.stream,
        )
        if adapter is not None:
            changes = request.adjustments
            request._edit_body = lambda body: adapter.edit_body(body, self.target, changes)
        if operation._like_a_chat:
            taken = backend.options
            options.pop("output", None)
        else:
            taken = self.options_of(operation)
            self._remove_chat_defaults(options, call)
        first_output_timeout = options.pop("first_output_timeout", None)
        if options:
            self._set_options(request, options, taken)
        request.adjustments += read
        options = dict(request.options)
        send, check = operation._fit(request, call, self)
        limited = options if operation._uses_the_rate_limit else None
        return Prepared(self, request, send, check, limited, first_output_timeout)

    def _adapted(self, call: Call, adapter: RequestAdapter, options: dict[str, Any]) -> Call:
        """Return the call as this target is to be asked it, with the defaults in its options."""
        changes = {"options": options, **adapter.changes_for(call, self.target)}
        if unknown := changes.keys() - {"messages", "tools", "system_prompt", "options"}:
            raise TypeError(f"changes_for() can't change {min(unknown)}")
        check_options(changes["options"], changes["options"])
        if "messages" in changes:
            changes["messages"] = read_messages(changes["messages"], [])
        if "tools" in changes:
            changes["tools"] = read_tools(changes["tools"])
        return replace(call, **changes)

    def options_of(self, operation: Any) -> Collection[str] | None:
        """Return the options that the provider takes, or None if it is given all unchecked."""
        support = self.backend.support(operation)
        return support.options if support else ()

    def _remove_chat_defaults(self, options: dict[str, Any], call: Call) -> None:
        for name in self.target.defaults.keys() - _DEFAULTS_OF_EVERY_KIND:
            del options[name]
            if name in call.options and not (self.target.position and name == "extra_body"):
                options[name] = call.options[name]

    def _set_options(
        self, request: Request, options: dict[str, Any], taken: Collection[str] | None
    ) -> None:
        options.pop("deadline", None)
        options.pop("request_adapter", None)
        for name in ("batch_size", "output_retries"):
            # The client acts on these, unless the provider has its own of that name.
            if taken is not None and name not in taken:
                options.pop(name, None)
        request.strict = bool(options.pop("strict", False))
        # None unsets a default. Otherwise a provider that declares no options gets it untouched.
        request.options = {
            name: value
            for name, value in options.items()
            if value is not None or (taken is None and name not in self.target.defaults)
        }
        if taken is not None and request.options:
            normalize_options(request.options, request.tools)
            for name in [name for name in request.options if name not in taken]:
                request.drop(name, f"{request.provider} does not take it")

    def fit_history(self, request: Request, messages: Sequence[Message]) -> bool:
        """Return whether a tool's result is sent.

        What a person or a tool supplied is never left out, so media that can't go raises.
        """
        for message in messages:
            if type(message.content) is not str and message.role != "assistant":
                for part in message.content:
                    if isinstance(part, Image):
                        self.require(ProviderCapability.VISION)
                    elif isinstance(part, Document) and part.media_type != "text/plain":
                        self.require(ProviderCapability.DOCUMENTS)
                    elif isinstance(part, Audio):
                        self.require(ProviderCapability.AUDIO)
                    elif isinstance(part, Video):
                        self.require(ProviderCapability.VIDEO)
        return fit_history(request, messages, self.backend.rules, self.backend.origin)

    def require(self, need: ProviderCapability) -> None:
        """Raise unless the provider declares this, and name the installed providers that do."""
        if need not in self.backend.capabilities:
            # A provider may declare what only some of its models have.
            others = (name for name in _providers_with(need) if name != self.backend.name)
            able = ", ".join(others) or "none"
            raise ConfigurationError(
                f"{self.backend.name} does not support {_WORDS[need]}. "
                f"Installed providers that do: {able}."
            )

    def warn(self, adjustments: list[Adjustment]) -> None:
        """Warn of each changed option, once."""
        for adjustment in adjustments:
            subject = adjustment.subject
            is_option = subject != "output" and not subject.startswith(("messages", "tools"))
            if is_option and subject not in self._warned:
                self._warned.add(subject)
                message = f"{self.backend.name}: {adjustment}."
                warnings.warn(message, AdjustmentWarning, stacklevel=_callers_level())

    def to_llm_error(self, raised: Exception) -> LLMError:
        """Raise the result outside the `except` block, or the original comes along as context."""
        return to_llm_error(raised, self.backend.name, self.backend.secrets)


def _queue_for(limiter: object) -> RateQueue | None:
    if limiter is None:
        return None
    if not isinstance(limiter, RateLimiter):
        raise ConfigurationError(
            f"rate_limit must be a RateLimit, as in RateLimit(requests=500), not {limiter!r}.",
            setting="rate_limit",
        )
    from llmplug._calls.rate_queue import RateQueue

    return RateQueue(limiter)


def _providers_with(need: ProviderCapability) -> list[str]:
    registry = get_global_registry()
    able = []
    for name in registry.list_providers():
        try:
            if need in registry.get_provider(name)().get_metadata().capabilities:
                able.append(name)
        except Exception:
            # One that can't be loaded or described is no way out, and no reason to fail here.
            continue
    return able


def _callers_level() -> int:
    """Return the stack level of the first frame outside this package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("llmplug."):
        level, frame = level + 1, frame.f_back
    return level
