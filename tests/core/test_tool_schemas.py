"""A tool's schema reaches a provider in its own terms, and arguments are held to the original."""

import copy
import json
import subprocess
import sys
from http import HTTPStatus
from typing import Annotated

import pytest
from jsonschema import validate
from pydantic import BaseModel, Field

from llmplug import Client, InvalidRequestError, Message, ToolCallEnd, ToolDef
from llmplug.plugin import SchemaRules
from support.schema_provider import ANTHROPIC, ANY, GEMINI, OPENAI, assert_obeys, provider, says
from support.server import Reply

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
PLAIN_ROOT = SchemaRules(object_root=True)
NO_REFERENCES = SchemaRules(references=False)


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def tool(schema, strict=False):
    return ToolDef("weather", "Looks it up.", parameters=schema, strict=strict)


EITHER_KEY = {
    **record(city=TEXT, zip=WHOLE),
    "anyOf": [{"required": ["city"]}, {"required": ["zip"]}],
}
TREE = {
    **record(["top"], top=ref("Node")),
    "$defs": {"Node": record(["name"], name=TEXT, kids={"type": "array", "items": ref("Node")})},
}


@pytest.fixture
def client(server):
    return lambda rules, strict=None: Client(
        provider(ANY, rules, strict), model="m", base_url=server.url
    )


@pytest.fixture
def offer(server, client):
    def offer(rules, schema, *calls, strict=None, **options):
        """Return the schema that was sent, and the reply."""
        before = copy.deepcopy(schema)
        server.play(says(calls=calls))
        with client(rules, strict) as llm:
            reply = llm.chat("Hi", [tool(schema, strict is not None)], **options)
        assert json.dumps(schema) == json.dumps(before)
        sent = server.last.json["tools"][0]["schema"]
        assert sent == schema or "tools" in [each.subject for each in reply.adjustments]
        return sent, reply

    return offer


@pytest.mark.parametrize("rules", [ANY, PLAIN_ROOT, GEMINI])
@pytest.mark.parametrize("schema", [{}, {"type": "object"}, {"type": "object", "properties": None}])
def test_the_root_always_has_a_type_and_properties(offer, rules, schema):
    assert offer(rules, schema)[0] == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    "schema",
    [
        record(["city"], city=TEXT),
        {**record(at={"$ref": "#/definitions/At"}), "definitions": {"At": {"enum": [1, "a"]}}},
        {**record(n={**WHOLE, "minimum": 1, "nullable": True}), "$schema": "x", "x-order": 1},
        {**record(a=True, b={"type": "array"}), "unevaluatedProperties": False},
        TREE,
    ],
)
def test_a_schema_that_needs_no_change_is_sent_as_it_is_and_its_calls_unchecked(offer, schema):
    sent, reply = offer(PLAIN_ROOT, schema, {"city": 5, "n": 0})
    assert json.dumps(sent) == json.dumps(schema)
    assert reply.adjustments == []
    assert reply.tool_calls[0].arguments == {"city": 5, "n": 0}


def test_choices_at_the_root_are_merged_and_the_arguments_held_to_them(offer):
    sent, reply = offer(PLAIN_ROOT, EITHER_KEY, {"zip": 1}, {}, {"city": 5})
    assert sent.keys() == {"type", "properties", "required", "description"}
    assert sent["properties"] == EITHER_KEY["properties"]
    assert '{"required": ["zip"]}' in sent["description"]
    assert [call.arguments for call in reply.tool_calls] == [{"zip": 1}]
    missing, mistyped = reply.invalid_tool_calls
    assert "city: is missing" in missing.error
    assert (mistyped.name, mistyped.arguments) == ("weather", '{"city":5}')
    assert reply.message.content == [*reply.tool_calls, missing, mistyped]


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_union_of_objects_becomes_one_with_the_keys_of_all(offer, keyword):
    read = record(["do", "path"], do={"const": "read"}, path=TEXT)
    wait = record(["do", "seconds"], do={"const": "wait"}, seconds=WHOLE)
    schema = {keyword: [ref("Read"), wait, {"type": "null"}], "$defs": {"Read": read}}
    good, bad = {"do": "wait", "seconds": 1}, {"do": "read", "seconds": 1}
    sent, reply = offer(PLAIN_ROOT, schema, good, bad)
    assert sent["properties"] == {
        "do": {"anyOf": [{"const": "read"}, {"const": "wait"}]},
        "path": TEXT,
        "seconds": WHOLE,
    }
    assert sent["required"] == ["do"]
    assert "$ref" not in json.dumps(sent)
    assert [call.arguments for call in reply.tool_calls] == [good]


@pytest.mark.parametrize("rules", [ANY, PLAIN_ROOT, GEMINI])
@pytest.mark.parametrize("root", [ref("A"), {"allOf": [ref("A"), {"required": ["a"]}]}])
def test_a_root_that_only_points_elsewhere_shows_its_parameters(offer, rules, root):
    sent, _ = offer(rules, {**root, "$defs": {"A": record(["a"], a=TEXT)}})
    assert sent == record(["a"], a=TEXT)


def test_a_stream_announces_only_the_calls_that_hold(server, client):
    server.play(says(calls=[{}, {"zip": 1}]))
    with client(PLAIN_ROOT).stream("Hi", [tool(EITHER_KEY)]) as stream:
        ended = [event.call.arguments for event in stream if isinstance(event, ToolCallEnd)]
    assert ended == [{"zip": 1}]
    assert len(stream.response.invalid_tool_calls) == 1


def test_strict_calls_still_go_out_with_a_tool_that_is_weakened(server, client):
    server.play(says("Hello"))
    assert client(PLAIN_ROOT).chat("Hi", [tool(EITHER_KEY)], strict=True).text == "Hello"


def test_the_loop_tells_the_model_what_is_wrong_and_still_coerces(server, client):
    def weather(city: Annotated[str, Field(min_length=2)], days: int, hourly: bool):
        return repr((city, days, hourly))

    calls = [{"city": city, "days": "5", "hourly": "true"} for city in ("X", "Rome")]
    server.play(says(calls=calls), says("Done"))
    client(GEMINI).run("Hi", [weather])
    refusal, result = server.last.json["results"]
    assert "minLength" not in server.last.json["tools"][0]["schema"]["properties"]["city"]
    assert "city" in refusal
    assert "2" in refusal
    assert result == "('Rome', 5, True)"


class Place(BaseModel):
    name: str
    floor: int = 0
    tags: dict[str, int]


def test_strict_arguments_are_restored_and_go_back_as_the_model_wrote_them(server, client):
    written = {"name": "A", "floor": None, "tags": [{"key": "k", "value": 1}]}
    tools = [tool(Place.model_json_schema(), strict=True)]
    server.play(says(calls=[written]), says("Done"))
    llm = client(ANY, OPENAI)
    reply = llm.chat("Hi", tools)
    (call,) = reply.tool_calls
    llm.chat([Message("user", "Hi"), reply.message, Message("tool", "ok", call.id)], tools)
    (sent,) = server.last.json["tools"]
    assert sent["strict"]
    assert_obeys(sent["schema"], OPENAI)
    validate(written, sent["schema"])
    assert server.last.json["calls"] == [written]
    assert call.arguments == {"name": "A", "tags": {"k": 1}}
    assert reply.message.content == [call]


def test_a_strict_union_drops_the_nulls_of_the_other_choices(offer):
    maybe = {"type": ["string", "null"]}
    choices = [record(["do", key], do={"const": key}, **{key: maybe}) for key in ("a", "b")]
    schema = {"anyOf": [{**each, "additionalProperties": False} for each in choices]}
    calls = [{"do": "a", "a": a, "b": b} for a, b in [("x", None), (None, None), ("x", "y")]]
    _, reply = offer(ANY, schema, *calls, strict=OPENAI)
    assert [call.arguments for call in reply.tool_calls] == [
        {"do": "a", "a": "x"},
        {"do": "a", "a": None},
    ]
    assert len(reply.invalid_tool_calls) == 1


def test_a_key_given_twice_makes_the_call_invalid(offer):
    twice = {"name": "A", "floor": 1, "tags": [{"key": "k", "value": 1}] * 2}
    _, reply = offer(ANY, Place.model_json_schema(), twice, strict=OPENAI)
    assert "'k' is given twice" in reply.invalid_tool_calls[0].error


def test_a_schema_written_for_strict_mode_is_left_alone(offer):
    schema = {**record(["b", "a"], a=TEXT, b=WHOLE), "additionalProperties": False}
    sent, reply = offer(ANY, schema, strict=OPENAI)
    assert (sent, reply.adjustments) == (schema, [])


@pytest.mark.parametrize(
    "schema", [record(["top"], top={}), TREE, {"additionalProperties": WHOLE, "required": ["top"]}]
)
def test_a_tool_that_strict_mode_cannot_hold_is_sent_without_it_and_checked(server, offer, schema):
    _, reply = offer(PLAIN_ROOT, schema, {}, strict=ANTHROPIC)
    assert not server.last.json["tools"][0]["strict"]
    assert "strict" in reply.adjustments[0].detail
    assert "top: is missing" in reply.invalid_tool_calls[0].error


@pytest.mark.parametrize("rules", [NO_REFERENCES, SchemaRules(recursion="none")])
def test_a_loop_of_references_is_cut_and_the_rest_checked_here(offer, rules):
    good, bad = ({"top": {"name": "a", "kids": [kid]}} for kid in ({"name": "b"}, {}))
    sent, reply = offer(rules, TREE, good, bad)
    assert "$" not in json.dumps(sent)
    assert sent["properties"]["top"]["properties"]["name"] == TEXT
    validate(good, sent)
    assert [call.arguments for call in reply.tool_calls] == [good]
    assert "top.kids.0.name: is missing" in reply.invalid_tool_calls[0].error


def test_a_loop_with_keywords_beside_its_reference_is_still_fitted(offer):
    node = record(next={**ref("Node"), "type": "object"})
    sent, _ = offer(GEMINI, {**record(top=ref("Node")), "$defs": {"Node": node}})
    assert_obeys(sent, GEMINI)


def test_a_written_out_reference_keeps_what_stood_beside_it(offer):
    schema = record(a={**ref("T"), "description": "Mine"}, b={**ref("T"), "minLength": 2})
    sent, _ = offer(NO_REFERENCES, {**schema, "$defs": {"T": {**TEXT, "description": "Its"}}})
    assert sent == record(
        a={**TEXT, "description": "Mine"}, b={**TEXT, "description": "Its", "minLength": 2}
    )


def test_references_that_double_at_each_level_give_a_schema_of_bounded_size(offer):
    levels = {f"L{n}": record(a=ref(f"L{n + 1}"), b=ref(f"L{n + 1}")) for n in range(60)}
    sent, _ = offer(NO_REFERENCES, {**record(a=ref("L0")), "$defs": {**levels, "L60": TEXT}})
    assert 10_000 < len(json.dumps(sent)) < 300_000
    assert "$ref" not in json.dumps(sent)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"$ref": "https://example.invalid/a.json", "title": "A"}, {"title": "A"}),
        ({"$ref": "#/$defs/Absent"}, {}),
        ({**WHOLE, "minimum": 0, "exclusiveMinimum": True}, {**WHOLE, "exclusiveMinimum": 0}),
        ({**WHOLE, "maximum": 9, "exclusiveMaximum": False}, {**WHOLE, "maximum": 9}),
        ({"type": "array", "items": [TEXT]}, {"type": "array", "prefixItems": [TEXT]}),
        ({**TEXT, "enum": [], "description": None, "examples": "a"}, TEXT),
        ({"type": "STRING"}, TEXT),
        ({"type": ["int", "None"]}, {"type": ["integer", "null"]}),
        ({"type": "any"}, {}),
        ("string", TEXT),
        ({"anyOf": [{"not": {}}, TEXT]}, {"anyOf": [TEXT]}),
        ({"pattern": r"^\[[a[\]]+"}, {"pattern": r"^\[[a\[\]]+"}),
        (None, {}),
        (
            {"properties": {"a": {**TEXT, "required": True}}},
            {"properties": {"a": TEXT}, "required": ["a"]},
        ),
        (record(["a", "a"], a=TEXT), record(["a"], a=TEXT)),
    ],
)
def test_what_is_not_json_schema_of_today_is_mended(offer, given, expected):
    assert offer(PLAIN_ROOT, record(x=given))[0] == record(x=expected)
    assert offer(ANY, record(x=given))[0] == record(x=given)


def test_a_fault_in_an_unused_definition_is_not_sent(offer):
    schema = {**record(a=TEXT), "$defs": {"Unused": {"type": "file"}}}
    assert offer(PLAIN_ROOT, schema)[0] == record(a=TEXT)


def test_short_forms_are_spelt_out_where_the_rules_ask(offer):
    rules = SchemaRules(bare_arrays=False, boolean_schemas=False)
    schema = {**record(a={"type": "array"}, b=True, c=False), "additionalProperties": False}
    sent, reply = offer(rules, schema, {"c": 1})
    assert sent["properties"] == {"a": {"type": "array", "items": {}}, "b": {}}
    assert sent["additionalProperties"] is False
    assert "c: is not allowed" in reply.invalid_tool_calls[0].error


def test_a_schema_that_cannot_be_read_is_sent_as_it_is(offer):
    schema = {**record(a=ref("A")), "$defs": {"A": ref("A")}}
    assert offer(GEMINI, schema)[0] == schema


def test_a_pattern_that_python_cannot_run_is_only_described(offer):
    sent, reply = offer(PLAIN_ROOT, record(a={**TEXT, "pattern": r"^\p{L}+$"}), {"a": "é"})
    assert sent["properties"]["a"].keys() == {"type", "description"}
    assert reply.tool_calls[0].arguments == {"a": "é"}


def test_an_edit_in_place_is_noticed_and_the_same_schema_is_sent_the_same_way(server, client):
    schema = record(a=dict(TEXT))
    llm = client(GEMINI)

    def sent():
        server.play(says("Hello"))
        llm.chat("Hi", [tool(schema)])
        return server.last.json["tools"][0]["schema"]["properties"]["a"]

    assert sent() == TEXT
    for value in (1, True):
        schema["properties"]["a"] = {"const": value}
        assert json.dumps(sent()["enum"]) == json.dumps([value])
        assert sent() == sent()


def test_each_edit_of_a_tool_that_needs_no_fitting_is_sent(server):
    server.play({"choices": [{"message": {"content": "Hello"}}]})
    llm = Client("openai-chat:m", base_url=server.url)
    own = {"type": "acme"}
    # Python takes the first three for equal, and the last two.
    for value in (1, True, 1.0, "\ud800é", HTTPStatus.OK, {"a": 1, "b": 2}, {"b": 2, "a": 1}):
        own["value"] = value
        for _ in range(2):
            llm.chat("Hi", seed=3, extra_body={"tools": [own]})
            assert json.dumps(server.last.json["tools"]) == json.dumps([own])
            assert server.last.json.keys() == {"model", "messages", "seed", "tools"}


@pytest.mark.parametrize("value", [float("nan"), b"bytes", {1}, "itself"])
def test_a_tool_that_is_not_json_is_never_sent(server, value):
    own = {"type": "acme"}
    own["left"] = own["right"] = own if value == "itself" else value
    with pytest.raises(InvalidRequestError, match="can't be encoded"):
        Client("openai-chat:m", base_url=server.url).chat("Hi", extra_body={"tools": [own]})
    assert server.requests == []


def test_plain_tools_import_neither_pydantic_nor_the_schema_modules(server):
    server.play(Reply({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}))
    schema = record(["a"], a={**TEXT, "enum": ["x"]}, b={"type": "array", "items": WHOLE})
    program = f"""
import sys, llmplug
llm = llmplug.Client("openai-chat:m", base_url={server.url!r})
llm.chat("Hi", [{{"name": "f", "parameters": {schema!r}}}])
print([name for name in sys.modules if name == "pydantic" or name.endswith("schema_reading")])
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize("strict", [None, OPENAI])
def test_parameters_are_renamed_for_the_provider_and_back_for_the_caller(server, client, strict):
    own = {"$filter": "a", "filter": "b", "größe": "c", "城市": "d", "x" * 70: "e"}
    written = {"filter_1": "a", "filter": "b", "groe": "c", "parameter": "d", "x" * 56: "e"}
    tools = [tool(record(own, **dict.fromkeys(own, TEXT)), strict is not None)]
    llm = client(SchemaRules(parameter_names=r"[a-zA-Z0-9_.-]{1,64}"), strict)
    server.play(says(calls=[written]), says("Done"))
    reply = llm.chat("Hi", tools)
    (call,) = reply.tool_calls
    llm.chat([Message("user", "Hi"), reply.message, Message("tool", "ok", call.id)], tools)
    sent = server.last.json["tools"][0]["schema"]
    assert list(sent["properties"]) == sent["required"] == list(written)
    assert "城市" in sent["properties"]["parameter"]["description"]
    assert call.arguments == own
    assert server.last.json["calls"] == [written]


def test_a_type_beside_choices_moves_into_each_where_the_rules_ask(offer):
    sent, _ = offer(SchemaRules(typed_unions=False), record(x=EITHER_KEY))
    named = EITHER_KEY["properties"]
    assert sent == record(x={"anyOf": [record(["city"], **named), record(["zip"], **named)]})
