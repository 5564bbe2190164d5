"""Our schemas under OpenAI's strict mode, and our grammars under vLLM's back ends."""

import json
import random
import re

import pytest

from structgen import Constraint, Task
from structgen.compiler.gbnf.sample import sentence
from structgen.engine.server.dialects import as_object, portable_gbnf
from tests.engine.server.test_kinds import PERSON, TEXT
from tests.support.mock_server import error

STRICT_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref", "$defs"),
    *("enum", "const", "description", "title", "pattern", "format", "minItems", "maxItems"),
    *("multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "minLength": 1, "default": "none"},
        "note": {"type": ["string", "null"]},
        "site": {"type": "string", "format": "uri"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "uniqueItems": True},
        "paid": {"oneOf": [{"const": "no"}, {"type": "number"}]},
    },
    "required": ["id", "lines"],
    "$defs": {
        "line": {
            "properties": {"name": {"type": "string"}, "count": {"type": "integer"}},
            "required": ["name"],
        }
    },
}
TREE = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}, "maxItems": 2}
GRAMMARS = {
    "a control before a hex digit": lambda: Constraint.from_regex("\x01a[\x02-\x1fb]\x7fe"),
    "any character": lambda: Constraint.from_regex(".{2,5}\u200bf"),
    "a rule named start": lambda: Constraint.from_gbnf(
        'root ::= start\nstart ::= "(" start ")" | "x"'
    ),
    "a key that starts with a digit": lambda: Constraint.from_schema(
        {"properties": {"1st": PERSON, "2nd": {"type": "number", "maximum": 7}}, "type": "object"}
    ),
    "words": lambda: Constraint.from_words(must_say=["cat"], max_words=4),
}


def breach_of_strict_mode(schema):
    """The rules of OpenAI's guide to structured outputs, under "Supported schemas"."""
    if unknown := schema.keys() - STRICT_KEYWORDS:
        return f"{min(unknown)} is not permitted"
    if "$ref" in schema and not re.fullmatch(r"#|#/\$defs/[^/]+", schema["$ref"]):
        return "a reference can only point to a definition"
    if not {"type", "anyOf", "$ref"} & schema.keys() or schema.get("format") == "uri":
        return "a type is missing, or a format is not valid"
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False
    if schema.get("type") == "object" and not (
        is_closed and {*schema["required"]} == {*properties}
    ):
        return "every key must be required, and no other allowed"
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    inner += [schema["items"]] if "items" in schema else []
    return next(filter(None, map(breach_of_strict_mode, inner)), None)


def as_openai(body):
    described = body.get("response_format", {}).get("json_schema", {})
    if described.get("strict") and (breach := breach_of_strict_mode(described["schema"])):
        return error(400, f"Invalid schema for response_format 'answer': {breach}.")
    return None


def was_strict(server):
    return server.asked[-1]["response_format"]["json_schema"]["strict"]


def test_optional_keys_travel_as_nulls_and_come_back_absent(serve, connect):
    lines = [{"name": "tea", "count": None}, {"name": "jam", "count": 2}]
    written = {"id": "Mira", "note": None, "site": None, "lines": lines, "paid": None}
    server = serve("openai", json.dumps(written, separators=(",", ":")), gate=as_openai)
    record = connect(server).run(Task(Constraint.from_schema(ORDER), assist=False), TEXT)
    assert was_strict(server)
    assert record.value == {"id": "Mira", "note": None, "lines": [{"name": "tea"}, lines[1]]}
    assert record.fields["/lines/1/count"].confidence < 0.5 < record.fields["/id"].confidence


def test_a_keyword_that_strict_mode_lacks_is_still_checked(serve, connect):
    written = {"id": "", "note": None, "site": None, "lines": [], "paid": None}
    server = serve("openai", json.dumps(written), gate=as_openai)
    assert connect(server).run(Task(Constraint.from_schema(ORDER)), TEXT).error.kind == "invalid"


def test_a_schema_that_strict_mode_cannot_say_is_sent_as_not_strict(serve, connect):
    server = serve("openai", '{"a": 1}', gate=as_openai)
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    assert connect(server).run(Task(Constraint.from_schema(counts)), TEXT).value == {"a": 1}
    assert not was_strict(server)


def test_a_wrapped_schema_still_refers_to_its_own_root():
    wrapped = Constraint.from_schema(as_object(TREE))
    assert wrapped.parse('{"answer": [1, [2, []]]}')
    assert breach_of_strict_mode(as_object(TREE)) is None


@pytest.mark.parametrize("make", GRAMMARS.values(), ids=GRAMMARS)
def test_a_portable_grammar_is_the_same_grammar_with_nothing_that_xgrammar_misreads(make):
    constraint = make()
    portable = portable_gbnf(constraint.gbnf)
    again = Constraint.from_gbnf(portable)
    assert all(again.admits(sentence(constraint.rules, random.Random(n))) for n in range(5))
    assert not re.search(r"\\x[0-9A-Fa-f]{3}|^[^a-z\s]", portable, re.MULTILINE)


class ByteTokenizer:
    tokens = (*(bytes([byte]) for byte in range(256)), b"<end>")
    eos_token_id, bos_token_id, special_token_ids = 256, None, (256,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("make", GRAMMARS.values(), ids=GRAMMARS)
def test_llguidance_reads_a_portable_grammar_as_we_do(make):
    llguidance = pytest.importorskip("llguidance", reason="Run `make dev`.")
    constraint = make()
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(ByteTokenizer()))
    grammar = llguidance.grammar_from("grammar", portable_gbnf(constraint.gbnf))
    for seed in range(5):
        matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        matcher.consume_tokens(list(sentence(constraint.rules, random.Random(seed)).encode()))
        assert (matcher.get_error(), matcher.is_accepting()) == ("", True)


def test_vllm_is_sent_the_portable_grammar(serve, connect):
    server, constraint = serve("vllm"), GRAMMARS["a rule named start"]()
    assert connect(server).run(Task(constraint), TEXT).error is None
    assert server.asked[0]["structured_outputs"]["grammar"] == portable_gbnf(constraint.gbnf)
