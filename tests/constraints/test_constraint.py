"""Constraints of every kind, as values."""

import gc
import pickle
import subprocess
import sys
from decimal import Decimal

import pytest

from structgen import Constraint, ConstraintError
from structgen.compiler.gbnf.tree import RuleBuilder
from structgen.errors import InvalidAnswerError, naming_flags
from structgen.text.exact_json import dumps
from tests.support.schemas import INTEGER, NUMBER, STRING, assert_admits, record

TEXT_KINDS = [
    (
        lambda: Constraint.from_regex(r"\[\d+?\](|a|b*)*"),
        ["[12]", "[1]abba"],
        ["[]", "[1]c", " [1]"],
    ),
    (
        lambda: Constraint.from_choices(["no", "not yet", "a.b|c"]),
        ["no", "a.b|c"],
        ["not", "axb|c"],
    ),
    (
        lambda: Constraint.from_gbnf('sum_of ::= sum_of "+" [0-9] | [0-9]'),
        ["1", "1+2+3"],
        ["", "1+"],
    ),
    (
        lambda: Constraint.from_words(["thanks"], ["but"], 3),
        ["Many thanks, butler"],
        ["many", "thanks but no", "thanks a whole lot"],
    ),
    (
        lambda: Constraint.from_words(never_say=["cat"], pattern="[a-z]{3}"),
        ["dog"],
        ["cat", "dogs"],
    ),
]


@pytest.mark.parametrize(("build", "accepted", "rejected"), TEXT_KINDS)
def test_the_grammar_and_the_check_afterwards_agree(build, accepted, rejected):
    constraint = pickle.loads(pickle.dumps(build()))
    assert_admits(constraint, accepted, rejected)
    assert [constraint.parse(text) for text in accepted] == accepted
    for text in rejected:
        with pytest.raises(InvalidAnswerError):
            constraint.parse(text)


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: Constraint.from_choices([]), "no choices"),
        (lambda: Constraint.from_choices(["a\0"]), "no model can write"),
        (lambda: Constraint.from_choices([1, 2]), "not a text"),
        (lambda: Constraint.from_regex("a^b"), "No text matches"),
        (lambda: Constraint.from_words(["a b c"], max_words=2), "too few words"),
        (lambda: Constraint.from_gbnf("root ::= missing"), "missing"),
    ],
)
def test_an_impossible_constraint_is_refused(build, said):
    with pytest.raises(ConstraintError, match=said):
        build()


def test_a_backreference_is_checked_afterwards():
    constraint = Constraint.from_regex(r"(\w)-\1")
    assert list(constraint.unenforced) == [""]
    assert constraint.parse("a-a") == "a-a"
    with pytest.raises(InvalidAnswerError, match="must match"):
        constraint.parse("a-b")


def test_an_answer_is_checked_against_the_whole_schema_and_keeps_its_digits():
    constraint = Constraint.from_schema(record(tags={"uniqueItems": True}, sum=NUMBER))
    value = constraint.parse('{"tags": [], "sum": 1.50, "undeclared": 1}')
    assert (value["sum"], str(value["sum"])) == (Decimal("1.5"), "1.50")
    with pytest.raises(InvalidAnswerError, match="/tags"):
        constraint.parse('{"tags": [1, 1], "sum": 1}')
    with pytest.raises(InvalidAnswerError, match="not JSON"):
        constraint.parse('{"tags": [')


def test_identity_tells_apart_what_was_asked_for():
    constraints = [
        Constraint.from_schema(STRING),
        Constraint.from_schema(STRING, faithful=True),
        Constraint.from_schema(INTEGER),
        *(build() for build, _, _ in TEXT_KINDS),
    ]
    assert len({repr(each.identity) for each in constraints}) == len(constraints)


def test_only_a_grammar_with_a_token_names_tokens():
    assert Constraint.from_gbnf('root ::= <think> "a"').names_tokens
    assert not Constraint.from_gbnf('root ::= "<think>"').names_tokens


def test_rules_are_named_after_fields_in_any_script():
    gbnf = Constraint.from_schema(record(dueDate=STRING, Площадь=NUMBER, 北京=STRING)).gbnf
    assert gbnf.startswith('root ::= "{" ws due-date "," ws ploshchad "," ws bei-jing ws "}"\n')


def test_compiling_loads_no_heavy_library():
    program = (
        "import sys, structgen;"
        "structgen.Constraint.from_schema({'items': {'$ref': '#/$defs/a'}, '$defs': {'a': {}}});"
        "print(*{'jsonschema', 'numpy', 'llama_cpp', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


TOOL = {"name": "ping", "description": "", "parameters": {"type": "object"}}
TOOL_OPTIONS = {"tools": [TOOL], "choice": "auto", "allow": [], "format": "mcp", "max_calls": 8}
NO_WORDS = [[], [], None]
STORED_FORMS = [
    ({"regex": "a+"}, ["regex", "a+", [], NO_WORDS, None]),
    ({"choices": ["a", "b"]}, ["choices", None, ["a", "b"], NO_WORDS, None]),
    ({"grammar": 'root ::= "a"'}, ["grammar", None, [], NO_WORDS, 'root ::= "a"']),
    (
        {"words": {"must_say": ["a"], "never_say": [], "max_words": 3, "pattern": None}},
        ["words", None, [], [["a"], [], 3], None],
    ),
    ({"schema": INTEGER, "base": None}, ["schema", INTEGER, False, {}]),
    ({"schema": INTEGER, "base": None, "faithful": True}, ["schema", INTEGER, True, {}]),
]


@pytest.mark.parametrize(("stored", "identity"), STORED_FORMS)
def test_a_stored_constraint_comes_back_with_the_identity_that_stores_hold(stored, identity):
    constraint = Constraint.from_json(stored)
    assert dumps(constraint.to_json()) == dumps(stored)
    assert dumps(constraint.identity) == dumps(identity)


def test_stored_tools_come_back_with_their_settings():
    constraint = Constraint.from_json({"tools": TOOL_OPTIONS, "base": None})
    assert constraint.to_json() == {"tools": TOOL_OPTIONS, "base": None}
    assert constraint.identity == ["schema", constraint.schema, False, {}, TOOL_OPTIONS]


def test_a_stored_constraint_of_an_unknown_kind_asks_for_an_upgrade():
    with pytest.raises(ConstraintError, match="Upgrade"):
        Constraint.from_json({"lark": "start: a"})


def test_an_error_names_the_argument_in_python_and_the_flag_in_a_command():
    with pytest.raises(ConstraintError, match=r"^`format` takes"):
        Constraint.from_tools([TOOL], format="xml")
    with naming_flags(), pytest.raises(ConstraintError, match=r"^--tool-format takes"):
        Constraint.from_tools([TOOL], format="xml")


def test_a_constraint_that_is_dropped_leaves_no_rules_behind():
    def builders():
        gc.collect()
        return sum(isinstance(each, RuleBuilder) for each in gc.get_objects())

    before = builders()
    Constraint.from_schema({"type": "string", "pattern": "^a[bc]+$", "maxLength": 9})
    assert builders() <= before
