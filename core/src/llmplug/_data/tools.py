"""Tools as they are described to a model."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import InitVar
from types import CodeType
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from llmplug._data.spelling import suggestion
from llmplug._dataclass import dataclass
from llmplug.errors import InvalidRequestError


@dataclass(slots=True)
class ToolParam:
    """One top-level parameter of a tool. A list of these is a simple alternative to a schema."""

    name: str

    type: str
    """A JSON Schema type, such as "string" or "integer"."""

    description: str
    required: bool = True

    enum: list[Any] | None = None
    """The values that are allowed, or None for any."""

    items: dict[str, Any] | None = None
    """For an array: the JSON Schema of its items."""


@dataclass(init=False)
class ToolDef:
    """A tool, described by a name and a JSON Schema.

    A typed Python function can be passed as a tool directly. Use `ToolDef` when you already have a
    schema::

        schema = {"type": "object", "properties": {"town": {"type": "string"}}}
        tool = ToolDef("find", "Find a town.", parameters=schema, function=find)
    """

    __slots__ = ("_function", "_params", "_schema", "_shown", "description", "name", "strict")

    name: str
    """The name by which the model calls the tool."""

    description: str
    """Tells the model what the tool does and when to use it."""

    strict: bool
    """Ask the provider to make the arguments follow the schema, if it has such a mode."""

    if TYPE_CHECKING:
        _schema: dict[str, Any]
        _function: Callable[..., Any] | None
        _params: list[ToolParam] | None
        # What `_params` held when it last agreed with the schema, so that edits can be seen.
        _shown: list[ToolParam] | None
    else:
        # A field to `dataclasses`, and the property below to everyone.
        parameters: dict[str, Any]
        # Kept by `dataclasses.replace`, but left out of `asdict` and of comparisons.
        function: InitVar[Any]

    def __init__(
        self,
        name: str,
        description: str = "",
        params: list[ToolParam] | None = None,
        *,
        parameters: dict[str, Any] | None = None,
        strict: bool = False,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self.name = name
        self.description = description
        self.strict = strict
        # Not through the properties, since this runs for each dict tool of every call.
        self._schema = {"type": "object", "properties": {}} if parameters is None else parameters
        self._params = self._shown = self._function = None
        if function is not None:
            self.function = function
        if params is None:
            return
        if parameters is not None and params != _params_of(parameters):
            raise TypeError("params and parameters are the same value, but they disagree")
        self.params = params

    @property
    def function(self) -> Callable[..., Any] | None:
        """The plain or async function that `run` calls, or None.

        `run` checks a call's arguments against the schema, and then calls `function(**arguments)`.
        """
        # A tool that an earlier version pickled has none.
        return getattr(self, "_function", None)

    @function.setter
    def function(self, function: Callable[..., Any] | None) -> None:
        if function is not None and not callable(function):
            raise TypeError(f"function must be callable, not {type(function).__name__}")
        self._function = function

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the tool's arguments."""
        if self._params is not None and self._params != self._shown:
            self._schema = _with_params(self._schema, self._params)
            self._shown = copy.deepcopy(self._params)
        return self._schema

    @parameters.setter
    def parameters(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._params = self._shown = None

    @property
    def params(self) -> list[ToolParam]:
        """The schema's top-level properties. An edit here shows in `parameters`, and vice versa."""
        current = _params_of(self.parameters)
        if self._params is None or self._params != current:
            self._params, self._shown = copy.deepcopy(current), copy.deepcopy(current)
        return self._params

    @params.setter
    def params(self, params: list[ToolParam]) -> None:
        for param in params:
            if not isinstance(param, ToolParam):
                raise TypeError("params takes ToolParam objects. Pass a schema as parameters=")
        self._params, self._shown = list(params), _params_of(self._schema)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ToolDef":
        """A copy shares the function, whose object may hold a connection."""
        twin = copy.copy(self)
        held = self._schema, self._params, self._shown
        twin._schema, twin._params, twin._shown = copy.deepcopy(held, memo)
        return twin


class InvalidArguments(ValueError):
    """A call's arguments don't fit its tool. The message is safe to show the model."""


class TypedFunction:
    """Stands in a `ToolDef` for a typed function, whose own signature validates its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, /, **arguments: Any) -> Any:
        from llmplug._data.typed.functions import signature_of

        return signature_of(self.function).bind(arguments).call(self.function)

    def __reduce__(self) -> tuple[Any, ...]:
        # An extension may pickle a call's tools, and most functions can't be pickled.
        return _no_function, ()


def _no_function() -> None:
    return None


class Function(Protocol):
    """mypy types a list of unlike functions as `list[function]`, which is no list of Callables."""

    @property
    def __code__(self) -> CodeType: ...


Tools: TypeAlias = Iterable[ToolDef | Mapping[str, Any] | Callable[..., Any] | Function]


def _params_of(schema: Mapping[str, Any]) -> list[ToolParam]:
    required = schema.get("required", ())
    params = []
    for name, rule in schema.get("properties", {}).items():
        fields = rule if isinstance(rule, Mapping) else {}
        kind = _type_of(fields, schema)
        description = fields.get("description", "")
        enum, items = fields.get("enum"), fields.get("items")
        params.append(ToolParam(name, kind, description, name in required, enum, items))
    return params


def _type_of(rule: Mapping[str, Any], root: Mapping[str, Any]) -> str:
    """Return the one type name that best stands for a rule: its first that isn't null."""
    for option in (rule, *rule.get("anyOf", ()), *rule.get("oneOf", ())):
        if not isinstance(option, Mapping):
            continue
        referred = root.get("$defs", {}).get(option.get("$ref", "").removeprefix("#/$defs/"), {})
        kinds = option.get("type") or referred.get("type") or ()
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            if kind != "null":
                return str(kind)
    return "string" if "enum" in rule else "object"


def _with_params(schema: dict[str, Any], params: list[ToolParam]) -> dict[str, Any]:
    """Rewrite a schema's properties, keeping each keyword that a ToolParam can't hold."""
    before = {param.name: param for param in _params_of(schema)}
    properties = {}
    for param in params:
        old = schema.get("properties", {}).get(param.name)
        rule = dict(old) if isinstance(old, Mapping) else {}
        for keyword in ("type", "description", "enum", "items"):
            value = getattr(param, keyword)
            if value == getattr(before.get(param.name), keyword, None):
                continue
            if value is None:
                del rule[keyword]
            else:
                rule[keyword] = copy.deepcopy(value)
        properties[param.name] = rule
    rewritten = {**schema, "properties": properties}
    rewritten["required"] = [param.name for param in params if param.required]
    if not rewritten["required"]:
        del rewritten["required"]
    return rewritten


_TOOL_KEYS = frozenset({"type", "name", "description", "parameters", "strict"})
# dict comes first, since the check for an abstract class is several times slower.
_MAPPINGS = (dict, Mapping)


def read_tools(tools: Tools | None) -> list[ToolDef]:
    """Turn what a caller passed as `tools` into definitions with distinct names."""
    if not tools:
        return []
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise InvalidRequestError(f"tools must be a list, not {type(tools).__name__}.")
    found: dict[str, ToolDef] = {}
    for position, given in enumerate(tools):
        tool = given if isinstance(given, ToolDef) else _read_tool(given, position)
        if not tool.name or not isinstance(tool.name, str):
            raise InvalidRequestError(f"tools[{position}] has no name.")
        if not isinstance(tool.parameters, dict):
            raise InvalidRequestError(f"tools[{position}]: parameters must be a JSON Schema dict.")
        if tool.name in found:
            raise InvalidRequestError(f"Two tools are named {tool.name!r}.")
        found[tool.name] = tool
    return list(found.values())


def _read_tool(given: Any, position: int) -> ToolDef:
    if callable(given):
        from llmplug._data.typed.functions import signature_of

        signature = signature_of(given)
        schema, function = signature.schema, TypedFunction(given)
        return ToolDef(signature.name, signature.description, parameters=schema, function=function)
    fields = given.get("function", given) if isinstance(given, _MAPPINGS) else None
    if not isinstance(fields, _MAPPINGS):
        kind = type(given).__name__
        raise InvalidRequestError(
            f"tools[{position}] must be a function, ToolDef or dict, not {kind}."
        )
    if given.get("type", "function") != "function":
        raise InvalidRequestError(
            f"tools[{position}] has type {given['type']!r}. Only functions go in tools; "
            "pass a provider's own tool in extra_body={'tools': [...]}."
        )
    if not _TOOL_KEYS.issuperset(fields):
        key = next(key for key in fields if key not in _TOOL_KEYS)
        raise InvalidRequestError(
            f"tools[{position}] has an unknown key {key!r}.{suggestion(key, _TOOL_KEYS)} "
            "A tool has name, description and parameters."
        )
    return ToolDef(
        fields.get("name", ""),
        fields.get("description") or "",
        parameters=fields.get("parameters"),
        strict=bool(fields.get("strict")),
    )
