"""What each generation of OpenAI's models accepts. The first row that matches an id applies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from llmplug.plugin import HistoryRules
from llmplug_openai._cache import NO_CACHE
from llmplug_openai._chat.rules import ChatRules
from llmplug_openai._embeddings import OPENAI_LIMITS


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Generation:
    """What the models whose ids match `pattern` accept."""

    pattern: str
    efforts: tuple[str, ...]
    """From least to most. Empty for a model that doesn't reason."""
    reasons_by_default: bool = True
    chat_tools_while_reasoning: bool = True
    chat_tools_with_effort: bool = True
    chat_stop: bool = False
    samples_while_reasoning: bool = False
    cache_lifetimes: tuple[str, ...] = ()
    """Those that Responses takes, from shortest to longest."""
    cache_options: bool = False
    """Whether it has `prompt_cache_options`, and not only `prompt_cache_retention`."""
    caches_instructions: bool = True
    """If not, the system prompt goes at the start of `input`, where it is cached."""


_LOW_TO_HIGH = ("low", "medium", "high")
_TO_XHIGH = (*_LOW_TO_HIGH, "xhigh")
_TO_MAX = (*_TO_XHIGH, "max")
_END = r"($|-)"

_day_cache = partial(Generation, cache_lifetimes=("24h",))
_since_5_6 = partial(
    Generation, chat_tools_while_reasoning=False, cache_lifetimes=("30m", "12h"), cache_options=True
)

_GENERATIONS = (
    Generation(r"gpt-(3\.5|4)|chatgpt-|gpt-audio", (), False, chat_stop=True),
    Generation(r"gpt-5-chat", (), False, chat_stop=True),
    Generation(r"gpt-5\.\d-chat", ("medium",)),
    Generation(r"o\d|codex-mini|computer-use|gpt-5(\.1)?-codex(?!-max)", _LOW_TO_HIGH),
    Generation(r"gpt-5\.[12]-codex", _TO_XHIGH),
    Generation(r"gpt-5\.3-codex", ("none", *_TO_XHIGH), False),
    Generation(r"gpt-5-search-api", ()),
    Generation(r"gpt-5-pro", ("high",)),
    Generation(rf"gpt-5{_END}", ("minimal", *_LOW_TO_HIGH)),
    _day_cache(r"gpt-5\.[245]-pro", ("medium", "high", "xhigh")),
    _day_cache(rf"gpt-5\.1{_END}", ("none", *_LOW_TO_HIGH), False),
    _day_cache(rf"gpt-5\.[23]{_END}", ("none", *_TO_XHIGH), False),
    _day_cache(rf"gpt-5\.4{_END}", ("none", *_TO_XHIGH), False, False),
    _day_cache(rf"gpt-5\.5{_END}", ("none", *_TO_XHIGH), chat_tools_with_effort=False),
    _since_5_6(rf"gpt-(5\.6|6-sol|6-luna|6\.1-terra){_END}", ("none", *_TO_MAX)),
    _since_5_6(rf"gpt-6(\.1)?{_END}", _TO_MAX),
    _since_5_6(r"", _TO_MAX, caches_instructions=False),
)

OTHER_MAKERS = Generation(r"", ("none", *_LOW_TO_HIGH), samples_while_reasoning=True)
"""For a model that isn't OpenAI's, on a host that speaks Responses."""

_HOSTED_ID = re.compile(r"(?:openai[/.])?((?:ft:)?(?:gpt-(?!oss)|chatgpt-|o\d(?:$|-)).*)")

SAMPLING = frozenset(
    {"temperature", "top_p", "presence_penalty", "frequency_penalty", "logit_bias"}
)
"""The options that are refused while a model reasons."""


def generation_of(model: str) -> Generation:
    name = model.removeprefix("ft:")
    return next(row for row in _GENERATIONS if re.match(row.pattern, name))


def hosted_generation_of(model: str) -> Generation:
    """Away from OpenAI, its rules hold only for an id that reads as one of its own."""
    found = _HOSTED_ID.match(model)
    return generation_of(found[1]) if found else OTHER_MAKERS


def effort_words(efforts: tuple[str, ...]) -> Mapping[str, str]:
    """Return the model's word for each of our reasoning levels that it has."""
    words = {level: level for level in _LOW_TO_HIGH if level in efforts}
    if "none" in efforts:
        words["off"] = "none"
    if efforts:
        words["max"] = efforts[-1]
    return words


def chat_tools(model: str) -> dict[str, dict[str, Any]]:
    """Chat Completions searches only with the models made for it: OpenAI's and Perplexity's."""
    searches = re.search(r"gpt-.*-search-(preview|api)|^sonar($|-)", model)
    return {"web_search": {"web_search_options": {}}} if searches else {}


def chat_rules(model: str) -> ChatRules:
    row = generation_of(model)
    lifetimes: dict[str, Any] = {}
    switches: dict[bool, Any] = {True: {}}
    if row.cache_options:
        # Chat Completions has only this lifetime.
        lifetimes["30m"] = {"prompt_cache_options": {"ttl": "30m"}}
        switches[False] = NO_CACHE
    elif row.cache_lifetimes:
        lifetimes["24h"] = {"prompt_cache_retention": "24h"}
    return ChatRules(
        history=HistoryRules(system="anywhere", tool_id=r"(?s).{1,40}", document_urls=False),
        renamed={"max_tokens": "max_completion_tokens"},
        refused=frozenset() if row.chat_stop else frozenset({"stop"}),
        own_options=frozenset({"prompt_cache_key", "service_tier", "verbosity"}),
        # Chat Completions refuses "max" on every model.
        efforts=effort_words(tuple(effort for effort in row.efforts if effort != "max")),
        reasons_by_default=row.reasons_by_default,
        refused_while_reasoning=SAMPLING,
        tools_while_reasoning=row.chat_tools_while_reasoning,
        tools_with_effort=row.chat_tools_with_effort,
        cache_markers=lifetimes,
        cache_switches=switches,
        provider_tools=chat_tools(model),
        audio_formats=("wav", "mp3"),
        strict_schema=True,
        embed_limits=OPENAI_LIMITS,
        embed_base64=True,
    )
