"""Makes the body of a Chat Completions request. Streaming changes two fields and no more."""

from collections.abc import Mapping
from typing import Any

from llmplug import ConfigurationError, ToolDef
from llmplug.plugin import Request, ThinkTags
from llmplug_openai._cache import fit_lifetime
from llmplug_openai._chat.messages import encode_messages
from llmplug_openai._chat.rules import ChatRules
from llmplug_openai._provider_tools import add_provider_tools
from llmplug_openai._schemas import named_schema

OPTIONS = frozenset(
    {
        *("temperature", "top_p", "max_tokens", "stop", "seed", "tool_choice", "reasoning"),
        *("cache", "presence_penalty", "frequency_penalty", "logit_bias", "parallel_tool_calls"),
        "think_tags",
    }
)


def encode_body(request: Request, host: ChatRules) -> dict[str, Any]:
    options = request.options
    level = _fit_options(request, host) if options else None
    reasons = host.reasons_by_default if level is None else level != "off"
    if reasons:
        _fit_to_reasoning(request, host)

    messages = encode_messages(request, host, reasons)
    body: dict[str, Any] = {"model": request.model, "messages": messages}
    if level is not None:
        effort = host.efforts[level]
        body.update({"reasoning_effort": effort} if isinstance(effort, str) else effort)
    if "cache" in options:
        body.update(_cache_fields(request, host))
    if request.schema is not None:
        _fit_to_schema(request, host)
        schema = named_schema(request.schema, strict=host.strict_schema)
        body["response_format"] = {"type": "json_schema", "json_schema": schema}

    if request.tools:
        body["tools"] = [_tool(tool, request, host) for tool in request.tools]
    else:
        options.pop("parallel_tool_calls", None)
    if request.provider_tools:
        _add_provider_tools(body, request, host)
    if isinstance(choice := options.get("tool_choice"), dict):
        options["tool_choice"] = {"type": "function", "function": choice}
    for name, value in options.items():
        # The decoder reads think_tags from the request.
        if name != "think_tags":
            body[host.renamed.get(name, name)] = value
    if request.stream:
        body["stream"] = True
        if host.stream_usage:
            body["stream_options"] = {"include_usage": True}
    return body


def _fit_options(request: Request, host: ChatRules) -> str | None:
    """Drop those that the model doesn't take, and return the level of reasoning to send."""
    options = request.options
    ThinkTags.check(request)
    for name in sorted(host.refused.intersection(options)):
        request.drop(name, f"{request.model} does not take it")

    if host.reasons_by_default and not host.efforts:
        request.drop("reasoning", f"{request.model} always reasons, and has no setting for it")
    if request.tools and not host.tools_with_effort and options.get("reasoning") != "off":
        request.drop(
            "reasoning",
            f"{request.model} takes tools only at its default effort, on Chat Completions. "
            f"{_at_responses(request)!r} takes both",
        )
    return request.take_reasoning(host.efforts)


def _add_provider_tools(body: dict[str, Any], request: Request, host: ChatRules) -> None:
    add_provider_tools(body, request, host.provider_tools, host.search_limits)
    if "tools" not in body and not request.own_tools:
        # Hosts reject a tool_choice that comes without a list of tools.
        if request.options.get("tool_choice") == "auto":
            del request.options["tool_choice"]
        request.drop("tool_choice", f"{request.model} decides by itself when to use its tools")


def _at_responses(request: Request) -> str:
    return f"{request.provider.removesuffix('-chat')}:{request.model}"


def _fit_to_reasoning(request: Request, host: ChatRules) -> None:
    if request.tools and not host.tools_while_reasoning:
        or_off = ", or pass reasoning='off'" if "off" in host.efforts else ""
        other = _at_responses(request)
        raise ConfigurationError(
            f"{request.provider}: {request.model} refuses tools while it reasons, on Chat "
            f"Completions. Use {other!r}, which speaks the Responses API{or_off}."
        )
    for name in sorted(host.refused_while_reasoning.intersection(request.options)):
        request.drop(name, f"{request.model} does not take it while reasoning")
    forced = request.options.get("tool_choice", "auto") not in ("auto", "none")
    if forced and not host.forced_tool_while_reasoning:
        request.drop("tool_choice", f"{request.model} can't be made to call a tool while reasoning")


def _fit_to_schema(request: Request, host: ChatRules) -> None:
    if (request.tools or request.provider_tools) and not host.schema_with_tools:
        raise ConfigurationError(
            f"{request.provider}: {request.model} refuses output= together with tools. Run the "
            "tools without output=, then pass the messages to a call with output= and no tools."
        )
    if request.stream and not host.schema_in_stream:
        request.stream = False
        request.note("output", "changed", f"sent whole, since {request.provider} can't stream it")


def _cache_fields(request: Request, host: ChatRules) -> Mapping[str, Any]:
    markers, asked = host.cache_markers, request.options.get("cache")
    if markers and isinstance(asked, str):
        return markers[fit_lifetime(request, list(markers))]
    switches = host.cache_switches
    if switches is None:
        switches = {True: next(iter(markers.values())), False: {}} if markers else {True: {}}
    if asked not in switches:
        request.drop("cache", "this host caches prompts by itself, for as long as it chooses")
        return {}
    return switches[request.options.pop("cache")]


def _tool(tool: ToolDef, request: Request, host: ChatRules) -> dict[str, Any]:
    function: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }
    if tool.strict and host.strict_tools:
        function["strict"] = True
    elif tool.strict:
        request.note("tools", "dropped", f"strict on {tool.name!r}, which this host doesn't take")
    return {"type": "function", "function": function}
