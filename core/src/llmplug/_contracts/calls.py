"""A call as an extension sees it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple

from llmplug._contracts.filters import StreamFilter
from llmplug._data.messages import Message
from llmplug._data.response import Attempt, LLMResponse
from llmplug._data.tools import ToolDef
from llmplug._dataclass import dataclass

FIRST_TARGET_ONLY = frozenset({"extra_body", "extra_headers"})
"""Fallbacks don't get these options, which are specific to a provider and may hold its keys."""

_CHANGEABLE = frozenset({"messages", "tools", "system_prompt", "options", "texts", "targets"})


@dataclass(slots=True, kw_only=True, eq=False)
class Target:
    """One model that a call can go to: the client's own model, or one of its fallbacks."""

    provider: str
    """The provider's name, as in "PROVIDER:MODEL"."""

    model: str
    """The model's id, without the provider's name."""

    position: int
    """0 for the client's own model, 1 for its first fallback, and so on."""

    base_url: str | None = field(repr=False)
    """The server's URL, which may hold a password. None for a hand-written provider without one."""

    settings: Mapping[str, Any] = field(repr=False)
    """The provider's own settings, without `api_key`. They may hold other credentials."""

    defaults: Mapping[str, Any] = field(repr=False)
    """The default options, which apply unless the call sets them."""

    protocol: str = ""
    """The name of the wire protocol, from `Dialect.protocol`. It is empty if there is none."""

    origin: str = field(default="", repr=False)
    """The target is sent a part's private data (`native`) only if the part has this `origin`."""

    option_names: Collection[str] | None = field(default=None, repr=False)
    """The chat options that it accepts, or None if every option is passed to it unchecked."""

    provider_tools: Collection[str] = field(default=(), repr=False)
    """The names of the tools that the provider can run itself, such as "web_search"."""


class Proceed(NamedTuple):
    """A wrapper's request to go on with a call."""

    call: Call
    filter: StreamFilter | None = None


class Blocking(NamedTuple):
    """A wrapper's request to do blocking work."""

    work: Callable[[], Any]


@dataclass(slots=True, kw_only=True, eq=False)
class Call:
    """A call as an extension's hooks see it, including all of its retries and fallbacks.

    Each step of the tool loop, and each prompt of `map`, is a separate call. Treat it as read-only,
    except for `state`. To change what is sent, pass the changes to `proceed`.
    """

    kind: str
    """The operation's name: "chat", "embed", "image", "count", "rerank", "transcribe", "speak", or
    one that a plugin defines."""

    operation: Any = field(default=None, repr=False)
    """The `Operation` instance. It holds any input that isn't text or an option, such as audio."""

    targets: Sequence[Target]
    """The models that can answer, in the order in which they will be tried."""

    messages: Sequence[Message] = field(default=(), repr=False)
    """The conversation. Each message's content is a `str` or a list of parts. For image generation,
    the only message is the prompt."""

    tools: Sequence[ToolDef] = field(default=(), repr=False)
    """The tools that the model may call, each converted to a `ToolDef`."""

    system_prompt: str = field(default="", repr=False)
    """The `system_prompt` argument. System messages stay in `messages`."""

    texts: Sequence[str] = field(default=(), repr=False)
    """The input of an operation that takes a list of texts, such as `embed`."""

    options: Mapping[str, Any] = field(repr=False)
    """The options passed with this call. `options_for` adds the client's defaults."""

    schema: dict[str, Any] | None = field(default=None, repr=False)
    """The JSON Schema of the option `output`, or None."""

    stream: bool = False
    """Whether the caller reads the reply as a stream."""

    earlier_tries: Sequence[LLMResponse] = field(default=(), repr=False)
    """With `output_retries`, the invalid replies so far. Each of them came from a separate call."""

    attempts: list[Attempt] = field(default_factory=list, repr=False)
    """The attempts made so far. It stays empty if an extension, such as a cache, answers."""

    state: dict[Any, Any] = field(default_factory=dict, repr=False)
    """A place for extensions to keep data between hooks. Use a key of your own, such as `self`."""

    def options_for(self, target: Target) -> dict[str, Any]:
        """Return the call's options merged with a target's defaults.

        `extra_headers` in the result may hold credentials.
        """
        given, defaults = self.options, target.defaults
        if not given:
            return {**defaults}
        if target.position:
            given = {name: given[name] for name in given if name not in FIRST_TARGET_ONLY}
        options = {**defaults, **given}
        for name in FIRST_TARGET_ONLY:
            if given.get(name) and defaults.get(name):
                options[name] = {**defaults[name], **given[name]}
        return options

    def proceed(self, *, filter: StreamFilter | None = None, **changes: Any) -> Proceed:
        """Yield this from `llmplug_wrap_call` to make the call.

        The `yield` evaluates to the reply, or raises the call's error::

            reply = yield call.proceed(options={**call.options, "seed": 1})

        Args:
            filter: A `StreamFilter` that can change the reply's events before the caller gets them.
            **changes: New values for `messages`, `tools`, `system_prompt`, `options`, `texts` or
                `targets`. `targets` must be chosen from `call.targets`, in any order.
        """
        if not changes:
            return Proceed(self, filter)
        if unknown := changes.keys() - _CHANGEABLE:
            raise TypeError(f"proceed() can't change {min(unknown)}")
        return Proceed(replace(self, **changes), filter)

    def blocking(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Blocking:
        """Yield this from `llmplug_wrap_call` to run a function that blocks, and get its result.

        `AsyncClient` runs the function in a thread, so that it doesn't stall the event loop::

            saved = yield call.blocking(database.get, key)
        """
        return Blocking(functools.partial(function, *args, **kwargs))
