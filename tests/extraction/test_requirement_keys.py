import pytest

from structgen import Constraint, Requirement, Task
from structgen.constraints.sources import load_schema
from structgen.errors import UsageError
from tests.support.schemas import NUMBER, record

SCHEMA = load_schema("total float, end date, seller {name}?, items {amount float}[]").schema
SCHEMA["properties"] |= {"extra": {"type": "object"}, "due date": {"type": "string"}}
BILL = Constraint.from_schema(SCHEMA)


def require(expression, constraint=BILL):
    return Task(constraint, require=[Requirement(expression)])


@pytest.mark.parametrize(
    ("expression", "hint"),
    [
        (".totl > 0", "Did you mean .total?"),
        ("0 < .Total", "Did you mean .total?"),
        ('.total > 0 and (.seller.nme // "") != ""', "Did you mean .seller.name?"),
        ("([.items[].amont] | add) == .total", "Did you mean .items[].amount?"),
        (".items[0] | .amont > 0", "Did you mean .items[].amount?"),
        (".items | map(.amont) | add > 0", "Did you mean .items[].amount?"),
        ("all(.items[]; .amont > 0)", "Did you mean .items[].amount?"),
        (".items | all(select(.amount > 0) | .total > 0)", "The keys there are amount."),
        (".items.amount > 0", "Did you mean .items[].amount?"),
        (".name != null", "Did you mean .seller.name?"),
        ('.["due_date"] != null', 'Did you mean ."due date"?'),
        (".total as $t | if $t > 1 then .ende != null else true end", "Did you mean .end?"),
        (".total.net > 0", ".total is not an object"),
    ],
)
def test_a_key_that_no_answer_can_have_is_an_error(expression, hint):
    with pytest.raises(UsageError, match="which no answer can have") as refusal:
        require(expression)
    assert hint in str(refusal.value)


@pytest.mark.parametrize(
    "expression",
    [
        '."due date" > .end and .total > .5 # .typo',
        '.seller.name as $n | $text | contains($n) and (. != ".typo")',
        "([.items[].amount] | add) - .total | fabs < 0.005",
        ".extra.anything.at_all == 1",
        "to_entries | all(.value != null)",
        "{end: .total, x: 1} | .x > 0",
        '.seller.name | capture("(?<first>.)") | .first == "A"',
        "(.seller, .items[0]) | .amount > 0",
        ".items[1:] | .[0].amount > 0",
        ".items | group_by(.amount) | all(.[0].amount > 0)",
        "reduce .items[] as $i ({sum: 0}; .sum += $i.amount) | .sum > 0",
        ".net = 1 | .net > 0",
        '"\\(.seller | "\\(.name)")" != ""',
        "[.. | .amount? | numbers] | length > 0",
        'has("other") | not',
    ],
)
def test_a_key_that_an_answer_or_the_expression_can_make_is_no_error(expression):
    assert require(expression).require[0].expression == expression


def test_an_unlisted_key_is_allowed_where_the_schema_admits_it():
    offered = Constraint.from_schema(record(total=NUMBER) | {"additionalProperties": NUMBER})
    faithful = Constraint.from_schema(record(total=NUMBER), faithful=True)
    assert require(".totl > 0", offered) and require(".tax > 0", faithful)
    with pytest.raises(UsageError, match=r"Did you mean \.total"):
        require(".totl > 0", faithful)


def test_a_text_has_no_keys():
    with pytest.raises(UsageError, match="The answer is not an object"):
        require('.label == "a"', Constraint.from_choices(["a", "b"]))


def test_check_refuses_a_misspelt_key_too(cli):
    checked = cli("check", "--schema", "total int", "--require", ".totl > 0", stdin='{"total": 1}')
    assert (checked.returncode, "Did you mean .total?" in checked.stderr) == (2, True)
