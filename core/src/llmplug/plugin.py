"""The names for plugin authors. Applications need only `llmplug` itself.

- A provider: `HTTPProvider`, `Dialect`, `Decoder` and `ReplyBuilder`.
- An extension: `Call`, `Target` and `StreamFilter`, with hooks marked `@llmplug.hookimpl`.
- An operation: `Operation`, `Codec` and `Result`.
- A transport: `Transport` and `Exchange`.
- A rate limit: `RateLimiter`.

The constant `MAX_MEDIA_BYTES` is the size limit for one image, document, audio file or video.
"""

from llmplug._calls.operation import Operation
from llmplug._clients.direct import DirectModel, PreparedChat
from llmplug._clients.http_provider import HTTPProvider
from llmplug._contracts.adapter import RequestAdapter
from llmplug._contracts.calls import Call, Target
from llmplug._contracts.filters import StreamFilter
from llmplug._contracts.limiter import RateLimiter
from llmplug._contracts.transport import Exchange, OutgoingRequest, Transport, TransportError
from llmplug._data.credentials import is_credential
from llmplug._data.jsontext import from_json, to_json
from llmplug._data.media import MAX_MEDIA_BYTES
from llmplug._data.results import Result
from llmplug._policy.estimate import estimate_tokens
from llmplug._registry import load_extension
from llmplug._runtime.folders import user_file
from llmplug._runtime.process import PerProcess
from llmplug._schema.rules import SchemaRules
from llmplug._wire.assembly import PartBuilder, ReplyBuilder
from llmplug._wire.body import InlineMedia
from llmplug._wire.codec import Codec
from llmplug._wire.dialect import Decoder, Dialect
from llmplug._wire.endpoint import Endpoint
from llmplug._wire.failures import error_code, error_for, error_message
from llmplug._wire.framing import Framer, NDJSONFramer, SSEFramer
from llmplug._wire.request import BodyPart, HTTPRequest, Request, ToolResult, Turn
from llmplug._wire.response import HTTPResponse
from llmplug._wire.rules import HistoryRules
from llmplug._wire.think_tags import ThinkTags

__all__ = [
    "MAX_MEDIA_BYTES",
    "BodyPart",
    "Call",
    "Codec",
    "Decoder",
    "Dialect",
    "DirectModel",
    "Endpoint",
    "Exchange",
    "Framer",
    "HTTPProvider",
    "HTTPRequest",
    "HTTPResponse",
    "HistoryRules",
    "InlineMedia",
    "NDJSONFramer",
    "Operation",
    "OutgoingRequest",
    "PartBuilder",
    "PerProcess",
    "PreparedChat",
    "RateLimiter",
    "ReplyBuilder",
    "Request",
    "RequestAdapter",
    "Result",
    "SSEFramer",
    "SchemaRules",
    "StreamFilter",
    "Target",
    "ThinkTags",
    "ToolResult",
    "Transport",
    "TransportError",
    "Turn",
    "error_code",
    "error_for",
    "error_message",
    "estimate_tokens",
    "from_json",
    "is_credential",
    "load_extension",
    "to_json",
    "user_file",
]
