"""Random schemas, judged by llama.cpp's sampler against stock jsonschema."""

import json
import random
from decimal import Decimal

import pytest
from jsonschema import Draft202012Validator

from structgen import Constraint, ConstraintError
from structgen.compiler.gbnf.analysis import can_end, reachable, rules_that
from tests.support.native_grammar import NativeGrammar
from tests.support.random_schemas import key_orders, random_schema, random_value


def is_valid(schema, text):
    def exact(spelling):
        number = Decimal(spelling)
        if abs(number.adjusted()) > 25:
            raise ArithmeticError
        return int(number) if number == number.to_integral_value() else number

    validator = Draft202012Validator(json.loads(json.dumps(schema), parse_float=Decimal))
    try:
        return validator.is_valid(json.loads(text, parse_float=exact))
    except ArithmeticError:  # jsonschema cannot judge a number with more digits than it keeps.
        return True


def check_agreement(seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    validator = Draft202012Validator(schema)
    values = [random_value(rng) for _ in range(25)]
    try:
        faithful = Constraint.from_schema(schema, faithful=True)
    except ConstraintError as error:
        assert "No value satisfies" in error.message
        assert not any(map(validator.is_valid, values)), schema
        return
    native = NativeGrammar(faithful.gbnf)
    for value in values:
        if validator.is_valid(value):
            assert any(map(native.accepts, key_orders(value))), (schema, value)
        elif not faithful.unenforced:
            assert not any(map(native.accepts, key_orders(value))), (schema, value)
    for constraint in (faithful, Constraint.from_schema(schema)):
        rules = reachable(constraint.rules)
        assert rules_that(can_end, rules) == set(rules), schema
        native = NativeGrammar(constraint.gbnf)
        for text in filter(None, (native.walk(rng, 200) for _ in range(3))):
            assert is_valid(schema, text) or constraint.unenforced, (schema, text)


@pytest.mark.parametrize("first_seed", range(0, 120, 20))
def test_a_grammar_admits_exactly_the_valid_values_and_has_no_dead_end(first_seed):
    for seed in range(first_seed, first_seed + 20):
        check_agreement(seed)
