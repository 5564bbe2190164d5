import json

import pytest

from structgen import Constraint, ConstraintError, Model, Task
from structgen.errors import InvalidAnswerError
from tests.support.engines import ScriptedEngine
from tests.support.native_grammar import NativeGrammar

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "parameters": CITY}
SHOP = [WEATHER, {"name": "order_list"}, {"name": "order_clear"}]
REPLY = '{"reply": "Hello."}'


def calling(*names, **arguments):
    return json.dumps({"calls": [{"name": name, "arguments": arguments} for name in names]})


def admits(constraint, text):
    """llama.cpp's verdict, which the check afterwards must share."""
    if NativeGrammar(constraint.gbnf).accepts(text):
        constraint.parse(text)
        return True
    with pytest.raises(InvalidAnswerError):
        constraint.parse(text)
    return False


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": WEATHER}],
        [{"type": "function", **WEATHER, "strict": True}],
        {"tools": [{"name": "weather", "inputSchema": CITY}], "nextCursor": None},
        {
            "jsonrpc": "2.0",
            "id": 1,
            "result": {"tools": [{"name": "weather", "inputSchema": CITY}]},
        },
        WEATHER,
    ],
)
def test_each_shape_of_list_gives_the_same_constraint(tools):
    assert Constraint.from_tools(tools).identity == Constraint.from_tools([WEATHER]).identity


def test_two_tools_may_define_the_same_name_differently():
    def tool(name, kind):
        parameters = {"properties": {"id": {"$ref": "#/$defs/Id"}}, "required": ["id"]}
        return {"name": name, "parameters": {**parameters, "$defs": {"Id": {"type": kind}}}}

    constraint = Constraint.from_tools([tool("by_name", "string"), tool("by_number", "integer")])
    verdicts = [
        admits(constraint, calling(name, id=value))
        for name in ("by_name", "by_number")
        for value in ("a", 1)
    ]
    assert verdicts == [True, False, False, True]


def test_a_tool_that_refers_to_its_own_root_means_itself():
    tree = {"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#"}}}
    constraint = Constraint.from_tools([WEATHER, {"name": "plant", "parameters": tree}])
    assert admits(constraint, calling("plant", n=1, next={"n": 2}))
    assert not admits(constraint, calling("plant", n=1, next={"n": "2"}))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [True, True, True, True]),
        ({"choice": "required"}, [False, True, True, True]),
        ({"choice": "none"}, [True, False, False, False]),
        ({"choice": "order_list"}, [False, False, True, False]),
        ({"allow": ["order_*"]}, [True, False, True, True]),
        ({"max_calls": 1}, [True, True, True, False]),
    ],
)
def test_options_mask_the_grammar_and_leave_the_briefing(options, expected):
    constraint = Constraint.from_tools(SHOP, **options)
    texts = [REPLY, calling("weather", city="Oslo"), calling("order_list")]
    texts.append(calling("order_list", "order_clear"))
    assert [admits(constraint, text) for text in texts] == expected
    assert constraint.tools.briefing == Constraint.from_tools(SHOP).tools.briefing


def test_an_openai_message_has_string_arguments_and_ids_that_never_collide():
    constraint, text = Constraint.from_tools(SHOP), calling("weather", "weather", city="Tromsø")
    message, later = constraint.parse(text), constraint.parse(text, turn=3)
    assert (message["role"], message["content"]) == ("assistant", None)
    assert message["tool_calls"][0]["type"] == "function"
    function = {"name": "weather", "arguments": '{"city": "Tromsø"}'}
    assert message["tool_calls"][0]["function"] == function
    assert len({call["id"] for call in message["tool_calls"] + later["tool_calls"]}) == 4
    assert constraint.parse(REPLY) == {"role": "assistant", "content": "Hello.", "tool_calls": []}


def test_the_pages_of_an_mcp_list_are_joined():
    pages = [{"result": {"tools": SHOP[:2], "nextCursor": "2"}}, {"result": {"tools": SHOP[2:]}}]
    assert Constraint.from_tools(pages).gbnf == Constraint.from_tools(SHOP).gbnf


def test_mcp_gets_an_array_that_may_be_empty():
    constraint = Constraint.from_tools(SHOP, format="mcp")
    calls = [{"name": "weather", "arguments": {"city": "Oslo"}}]
    assert constraint.parse(calling("weather", city="Oslo")) == calls
    assert constraint.parse('{"reply": ""}') == []


@pytest.mark.parametrize(("max_calls", "kept", "notes"), [(4, 2, ["loop"]), (5, 4, [])])
def test_repeated_calls_are_cut_only_if_they_fill_the_list(max_calls, kept, notes):
    engine = ScriptedEngine(calling(*["order_list", "order_clear"] * 2))
    task = Task(Constraint.from_tools(SHOP, format="mcp", max_calls=max_calls), "a")
    record = Model(engine).run(task)
    assert (len(record.value), [note.kind for note in record.notes]) == (kept, notes)


@pytest.mark.parametrize(
    ("tools", "options", "said"),
    [
        ([], {}, "no tools"),
        (CITY, {}, "not a list of tools"),
        ({"result": {"tools": SHOP, "nextCursor": "2"}}, {}, "only part of an MCP server's tools"),
        ([{"tools": [each], "nextCursor": "2"} for each in SHOP], {}, "only part"),
        ([WEATHER, WEATHER], {}, "2 tools are named weather"),
        ([{"type": "web_search"}], {}, "only a function"),
        ([{"parameters": CITY}], {}, "Tool 1 has no usable name"),
        ([{"name": "f", "parameters": {"type": "str"}}], {}, "In the tool f"),
        ([{"name": "f", "parameters": {"type": "array"}}], {}, "always an object"),
        (SHOP, {"choice": "wether"}, "Did you mean weather?"),
        (SHOP, {"allow": ["user_*"]}, "matches no tool"),
        (SHOP, {"choice": "weather", "allow": ["order_*"]}, "leaves out"),
        (SHOP, {"format": "xml"}, "openai or mcp"),
    ],
)
def test_a_bad_list_or_option_is_refused_with_its_cause(tools, options, said):
    with pytest.raises(ConstraintError) as raised:
        Constraint.from_tools(tools, **options)
    assert said in str(raised.value)
