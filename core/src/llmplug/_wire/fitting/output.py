"""Structured output: the schema to send, and the check on what comes back."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from llmplug._data.jsontext import from_finite_json
from llmplug._data.parts import Text
from llmplug._data.response import LLMResponse
from llmplug._dataclass import dataclass
from llmplug._schema.fitting import Fitted, fit_schema
from llmplug._schema.reading import CONSTRAINTS, SchemaSet, copy_schema, read_schema
from llmplug._schema.restoring import restore
from llmplug._schema.rules import SchemaRules
from llmplug._schema.validator import Validator
from llmplug._wire.fitting.fences import fenced_json
from llmplug._wire.request import Request
from llmplug.errors import ConfigurationError, OutputError

_MAX_FEEDBACK = 2000


@dataclass(slots=True)
class OutputCheck:
    """Sets a reply's `output`, or raises OutputError."""

    provider: str
    fitted: Fitted
    validate: Callable[[Any], Any]

    def __call__(self, response: LLMResponse) -> None:
        _check(self.provider, self.fitted, self.validate, response)


def fit_output(request: Request, wanted: object, rules: SchemaRules) -> OutputCheck:
    """Set `request.schema`, and return the check on the reply."""
    try:
        document, schemas, validate = _describe(wanted)
        as_it_is = rules == SchemaRules()
        fitted = Fitted(schemas) if as_it_is else fit_schema(schemas, rules, request.provider)
    except RecursionError:
        raise ConfigurationError(
            f"{request.provider}: the output schema nests too deeply. If it refers to itself, "
            "use a $ref with no constraints or allOf around it."
        ) from None
    for change in dict.fromkeys(fitted.changes):
        if change.weakens and request.strict:
            raise ConfigurationError(
                f"{request.provider}: strict=True, and this call would have "
                f"output {change.action}: {change.detail}."
            )
        request.note("output", change.action, change.detail)
    # A copy, so that whatever a dialect does to it can't affect how the answer is read.
    request.schema = json.loads(json.dumps(document if as_it_is else fitted.document()))
    return OutputCheck(request.provider, fitted, validate)


def schema_of(wanted: object) -> dict[str, Any]:
    """Return the schema before any fitting."""
    return _describe(wanted)[0]


def _describe(wanted: object) -> tuple[dict[str, Any], SchemaSet, Callable[[Any], Any]]:
    if isinstance(wanted, Mapping):
        document = copy_schema(wanted)
        schemas = read_schema(document, check_patterns=True)
        named = [key for key in document if not key.startswith("$") and key != "definitions"]
        if named and CONSTRAINTS.isdisjoint(named) and "$ref" not in document:
            raise ConfigurationError(
                "output is not a JSON Schema: it has no type, properties or $ref, so any answer "
                "would pass. Give the schema itself, not a sample or a wrapper."
            )
        return document, schemas, partial(_validate, schemas)
    from llmplug._data.typed.output_types import describe_type

    document, validate = describe_type(wanted)
    return document, read_schema(document, check_patterns=False), validate


def _validate(schemas: SchemaSet, value: Any) -> Any:
    if problem := Validator(schemas).problem(schemas.root, value):
        raise ValueError(problem)
    return value


def _check(
    provider: str, fitted: Fitted, validate: Callable[[Any], Any], response: LLMResponse
) -> None:
    if response.tool_calls or response.invalid_tool_calls or response.metadata.get("paused"):
        return
    if reason := _why_unfinished(response):
        failure = OutputError(f"{provider}: {reason}", response)
        # The same limit or filter would stop another try.
        if response.finish_reason not in ("length", "content_filter"):
            failure._for_the_model = "Your answer is empty."
        raise failure

    def wrong(problem: str) -> OutputError:
        # Some servers have their own word for a normal end, so an unknown one is no error itself.
        ended = f" (it ended with {response.native_finish_reason})"
        answer = f"the answer{ended if response.finish_reason == 'other' else ''}"
        error = OutputError(f"{provider}: {answer} {problem}", response)
        error._for_the_model = f"Your answer {problem[:_MAX_FEEDBACK].rstrip('.')}."
        return error

    try:
        value = parse_answer(response)
    except (ValueError, RecursionError) as error:
        raise wrong(f"is not JSON: {error}.") from None
    try:
        response.output = validate(restore(value, fitted))
    except RecursionError:
        raise wrong("nests too deeply to check.") from None
    except Exception as error:
        failure = wrong(f"is not the output asked for: {error}")
        if not isinstance(error, ValueError):
            # The caller's own validator has crashed. That is no fault of the answer, and its words
            # may be private.
            failure._for_the_model = None
        raise failure from error


def _why_unfinished(response: LLMResponse) -> str | None:
    native = response.native_finish_reason or response.finish_reason
    if response.finish_reason == "length":
        return f"the answer was cut off ({native}). Raise max_tokens, or ask for less."
    if response.finish_reason == "content_filter":
        said = response.text
        return f"the model refused to answer ({native})." + (f" It said: {said}" if said else "")
    return None if response.text else f"the reply holds no answer ({native})."


def parse_answer(response: LLMResponse) -> Any:
    """Return the JSON of a reply, without any remark or fence around it."""
    texts = [part.text for part in response.parts if isinstance(part, Text) and part.text.strip()]
    whole = response.content.removeprefix("\ufeff")
    try:
        return from_finite_json(whole)
    except ValueError as error:
        problem = error
    if len(texts) > 1:
        # A model may comment on its work before it answers.
        try:
            return from_finite_json(texts[-1])
        except ValueError as error:
            problem = error
    try:
        return fenced_json(whole)
    except LookupError:
        raise problem from None
