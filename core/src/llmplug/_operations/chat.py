"""A chat: the model's next turn, whole or streamed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from llmplug._backends.base import Send
from llmplug._calls.chain import Chain
from llmplug._calls.model import Check, Model
from llmplug._calls.operation import Operation
from llmplug._calls.running import RunningCall
from llmplug._contracts.calls import Call
from llmplug._contracts.provider import ProviderCapability
from llmplug._data.blocks import read_messages
from llmplug._data.messages import Messages
from llmplug._data.response import Adjustment, LLMResponse
from llmplug._data.tooling.provider_tools import ProviderTool
from llmplug._data.tools import Tools, read_tools
from llmplug._dataclass import dataclass
from llmplug._wire.request import Request
from llmplug.errors import ConfigurationError, InvalidRequestError

if TYPE_CHECKING:
    from llmplug._wire.fitting.output import OutputCheck


class Chat(Operation[LLMResponse]):
    """Fits the history, the tools and `output=` to each model."""

    kind = "chat"
    result = LLMResponse
    _like_a_chat = True

    def _fit(self, request: Request, call: Call, model: Model) -> tuple[Send, Check | None]:
        checks = fit_chat(request, call, model)
        return model.backend.prepare(self.kind, request), checks


@dataclass(slots=True, repr=False, eq=False)
class Checks:
    """What a reply to one model must pass."""

    tools: Check | None
    output: OutputCheck | None

    def __call__(self, reply: LLMResponse) -> None:
        if self.tools is not None:
            self.tools(reply)
        if self.output is not None:
            self.output(reply)


def fit_chat(request: Request, call: Call, model: Model) -> Checks | None:
    if request.tools:
        _set_provider_tools_apart(request, model)
    has_results = model.fit_history(request, call.messages)
    if request.tools or has_results:
        model.require(ProviderCapability.TOOLS)
    tools, output = model.tool_schemas.fit(request) if request.tools else None, None
    wanted = call.options.get("output", model.target.defaults.get("output"))
    if wanted is not None:
        from llmplug._wire.fitting.output import fit_output

        model.require(ProviderCapability.STRUCTURED_OUTPUT)
        output = fit_output(request, wanted, model.backend.schema_rules)
    return Checks(tools, output) if tools or output else None


def _set_provider_tools_apart(request: Request, model: Model) -> None:
    request.provider_tools = [tool for tool in request.tools if isinstance(tool, ProviderTool)]
    for tool in request.provider_tools:
        if tool.name not in model.backend.provider_tools:
            raise ConfigurationError(
                f"{request.provider}: {request.model} has no {type(tool).__name__}(). "
                "Use another model, or give it a function that does the job."
            )
        request.tools = [each for each in request.tools if each is not tool]


_CHAT = Chat()


def chat(
    chain: Chain,
    messages: Messages,
    tools: Tools | None,
    system_prompt: str | None,
    options: Mapping[str, Any],
    *,
    stream: bool = False,
    notes: Sequence[Adjustment] = (),
    operation: Operation[Any] = _CHAT,
) -> RunningCall:
    """Return a call that is ready to send, or raise for whatever is wrong with it.

    `notes` are changes that were already made. `operation` is any that takes a chat's input.
    """
    read = list(notes)
    try:
        definitions = read_tools(tools) if tools else []
        if system_prompt is not None and not isinstance(system_prompt, str):
            raise InvalidRequestError("system_prompt must be a str.")
        call = Call(
            kind=operation.kind,
            operation=operation,
            targets=chain.targets[:1] if operation.same_model else chain.targets,
            messages=read_messages(messages, read),
            tools=definitions,
            system_prompt=system_prompt or "",
            options=options,
            stream=stream,
        )
    except Exception as raised:
        error = chain.first.to_llm_error(raised)
    else:
        return RunningCall(chain, call, read)
    raise error
