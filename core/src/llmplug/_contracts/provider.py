"""The async interface for providers, with streaming, tools and a life cycle."""

import functools
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import field
from enum import Enum
from typing import Any

from llmplug._data.messages import Message
from llmplug._data.response import LLMResponse
from llmplug._dataclass import dataclass


class ProviderCapability(Enum):
    """A feature that a provider declares.

    VISION, DOCUMENTS, AUDIO and VIDEO mean that messages may hold that kind of file. The client
    raises if a call needs tools or a kind of file that the provider doesn't declare.
    """

    CHAT = "chat"
    COMPLETION = "completion"
    TOOLS = "tools"
    STREAMING = "streaming"
    IMAGE_GENERATION = "image_generation"
    VISION = "vision"
    EMBEDDING = "embedding"
    STRUCTURED_OUTPUT = "structured_output"
    REASONING = "reasoning"
    DOCUMENTS = "documents"
    AUDIO = "audio"
    VIDEO = "video"


@dataclass(slots=True)
class ProviderMetadata:
    """A provider's description of itself, from `get_metadata`."""

    name: str
    version: str
    capabilities: list[ProviderCapability]

    max_tokens: int
    """The size of the context window, or 0 if it depends on the model."""

    supports_system_messages: bool
    rate_limits: dict[str, int] = field(default_factory=dict)


class _NameFromMetadata:
    """A default for `name` that an assignment or a class attribute replaces."""

    def __get__(self, provider: "LLMProviderInterface | None", owner: type) -> Any:
        return self if provider is None else provider.get_metadata().name


class LLMProviderInterface(ABC):
    """The base class for an async provider that does its own I/O, such as one built on an SDK.

    For an HTTP API, `llmplug.plugin.HTTPProvider` is less work. A client builds the class without
    arguments, and calls `initialize` once before the first call.

    Besides the abstract methods, a subclass may define any of these:

    - `api_key_env`: the names of the environment variables that hold its key.
    - `api_key_required`: False if it works without a key.
    - `options`: the names of the options that it accepts. The client then validates each call's
      options, and reports those that it leaves out. Without this, options are passed on unchecked.
    - `settings`: with `options`, the names that `initialize` accepts besides `model`, `api_key` and
      `base_url`.
    - `async list_models() -> list[str]`.
    - `async embed(texts, **options) -> Embeddings`, if it declares EMBEDDING.
    - `async generate_image(prompt, **options) -> LLMResponse`, if it declares IMAGE_GENERATION. Put
      each `Image` in the reply's `parts`.
    - `schema_rules`: a `SchemaRules`, if it declares STRUCTURED_OUTPUT. The option `output` arrives
      as a JSON Schema that follows those rules, and the client validates the answer.
    - `provider_tools`: the names of the tools that it runs itself, such as "web_search". Those that
      a call uses arrive in the option `provider_tools`.
    - `async stream_events(messages, tools, **options)`, which yields stream events and then the
      whole `LLMResponse`. Unlike `chat_stream`, it can report usage and a finish reason.
    - `performs(kind) -> bool` and `async perform(request)`, for other operations. `request` is a
      `llmplug.plugin.Request`. For "rerank", "transcribe" and "speak", return a `Ranking`, a
      `Transcript` and a `Speech`. For "count", return a `TokenCount`, or raise
      `ProviderError(status_code=501)` to have the client estimate.
    """

    name: str = _NameFromMetadata()  # type: ignore[assignment]
    """The provider's name. By default it is the name in `get_metadata()`."""

    _llmplug_initialized = False
    _llmplug_settings: dict[str, Any] | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # A client that is handed an instance must initialize it unless its owner already has,
        # and the contract has no way to ask. So the two life-cycle methods leave a mark.
        super().__init_subclass__(**kwargs)
        for method, state in (("initialize", True), ("cleanup", False)):
            function = getattr(cls, method)
            abstract = getattr(function, "__isabstractmethod__", False)
            if not abstract and not hasattr(function, "_llmplug_marks"):
                setattr(cls, method, _marking(method, function, state))

    @abstractmethod
    async def initialize(self, config: dict[str, Any]) -> None:
        """Set up the provider from `config`, which holds `model` and the client's settings.

        Raise ConfigurationError if they are invalid.
        """

    @abstractmethod
    async def cleanup(self) -> None:
        """Release connections and other resources."""

    @abstractmethod
    async def chat(self, messages: list[Message], **kwargs: Any) -> LLMResponse:
        """Return the model's reply to a conversation. `kwargs` are the call's options."""

    @abstractmethod
    def chat_stream(self, messages: list[Message], **kwargs: Any) -> AsyncGenerator[str, None]:
        """Yield the reply's text in pieces. Write it as `async def` with `yield`."""

    @abstractmethod
    async def completion(self, prompt: str, **kwargs: Any) -> LLMResponse:
        """Answer a single prompt."""

    @abstractmethod
    async def chat_with_tools(
        self, messages: list[Message], tools: list[dict[str, Any]], **kwargs: Any
    ) -> LLMResponse:
        """Return the model's reply, which may call tools.

        Each tool is a dict with "name", "description" and "parameters".
        """

    @abstractmethod
    def get_metadata(self) -> ProviderMetadata:
        """Describe the provider. This must work before `initialize` is called."""

    @abstractmethod
    async def health_check(self) -> bool:
        """Return whether the provider can answer now."""


def _marking(
    name: str, method: Callable[..., Awaitable[None]], state: bool
) -> Callable[..., Awaitable[None]]:
    @functools.wraps(method)
    async def marked(self: LLMProviderInterface, *args: Any, **kwargs: Any) -> None:
        await method(self, *args, **kwargs)
        # A parent's method, reached through super(), is only a part of the work.
        if getattr(type(self), name) is marked:
            self._llmplug_initialized, self._llmplug_settings = state, None

    marked._llmplug_marks = state  # type: ignore[attr-defined]
    return marked
