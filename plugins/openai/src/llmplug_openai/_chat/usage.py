"""Reads token counts under each of the names that hosts give them."""

from typing import Any

from llmplug.plugin import ReplyBuilder

_PROMPT = ("prompt_tokens", "input_tokens")
_COMPLETION = ("completion_tokens", "output_tokens")
_CACHE_READ = (
    *("cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens"),
    *("cache_read_input_tokens", "cache_read_tokens"),
)
_CACHE_WRITE = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")
_REASONING = ("reasoning_tokens",)
_DETAILS = frozenset({*_CACHE_READ, *_CACHE_WRITE, *_REASONING})
_OF_ANTHROPIC = ("cache_read_input_tokens", "cache_creation_input_tokens")


def read_usage(reply: ReplyBuilder, usage: Any) -> None:
    if earlier := reply.metadata.get("usage"):
        # A later event may give only some of the counts, or zeros.
        if not _first((*_PROMPT, *_COMPLETION, "total_tokens"), usage):
            return
        usage = earlier | {name: n for name, n in usage.items() if n or name not in earlier}
    reply.metadata["usage"] = usage

    prompt, completion = _first(_PROMPT, usage), _first(_COMPLETION, usage)
    of_prompt = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    of_output = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    total = _first(("total_tokens",), usage)
    reasoning = _first(_REASONING, of_output) if of_output else 0
    read = _first(_CACHE_READ, of_prompt) if of_prompt else 0
    written = _first(_CACHE_WRITE, of_prompt) if of_prompt else 0
    if not _DETAILS.isdisjoint(usage):
        # Some hosts put the details beside the totals.
        reasoning = reasoning or _first(_REASONING, usage)
        read, written = read or _first(_CACHE_READ, usage), written or _first(_CACHE_WRITE, usage)
        # Anthropic's counts leave the cache out of the prompt, and a gateway may pass them on.
        cached = sum(_first((name,), usage) for name in _OF_ANTHROPIC)
        if cached > prompt or (cached and cached == total - prompt - completion):
            prompt += cached
    # Some hosts count reasoning only in the total.
    uncounted = total - prompt - completion if total > prompt + completion else 0
    if not prompt:
        prompt, uncounted = uncounted, 0
    reply.set_usage(
        prompt,
        completion + uncounted,
        cache_read=read,
        cache_write=written,
        reasoning=reasoning or uncounted,
    )


def _first(names: tuple[str, ...], counts: Any) -> Any:
    for name in names:
        if count := counts.get(name):
            if type(count) is str and count.isdecimal():
                return int(count)
            # Some servers write -1 for a count that they don't have.
            return 0 if count == -1 else count
    return 0
