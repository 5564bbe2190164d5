import json
import random
import re
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.numerals import Bound, numerals
from tests.support.languages import native, rules_of, samples

JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
VALUES = "0 1 5 9 10 99 100 101 255 1999 0.5 0.05 0.001 0.0099 0.99 1.25 9.999 12.034 1e-7 3.5e20"
STEPS = [None, None, None, *map(Decimal, ["1", "0.01", "1e-8", "3", "10", "2.5", "0.07", "1200"])]
NUDGES = [sign * Decimal(10) ** power for sign in (1, -1) for power in range(-4, 3)]


def at_least(value):
    return Bound(Decimal(value), True)


def random_bound(rng):
    value = Decimal(rng.choice(VALUES.split())) * rng.choice([1, 1, -1])
    return Bound(value, rng.random() < 0.5) if rng.random() < 0.8 else None


def is_valid(text, low, high, step, avoided=()):
    value = Fraction(Decimal(text))
    return (
        (not low or value > low.value or (low.inclusive and value == low.value))
        and (not high or value < high.value or (high.inclusive and value == high.value))
        and (not step or value % Fraction(step) == 0)
        and all(value % Fraction(other) for other in avoided)
    )


def spellings_near(centres, step):
    for centre in centres:
        multiples = [(round(centre / step) + n) * step for n in (-1, 0, 1)] if step else []
        for value in [centre, *multiples, *(centre + nudge for nudge in NUDGES)]:
            text = f"{value.normalize():f}"
            yield from (text, text + ("00" if "." in text else ".0"))


@pytest.mark.parametrize("seed", range(6))
def test_every_plain_number_near_a_bound_is_judged_rightly(seed):
    rng = random.Random(seed)
    for _ in range(50):
        low, high, step = random_bound(rng), random_bound(rng), rng.choice(STEPS)
        avoided = rng.choice([(), (), (), (Decimal(1),), (Decimal("0.5"), Decimal(3))])
        integer, limit = rng.random() < 0.3, rng.choice([None, 25])
        options = {"multiple_of": step, "not_multiple_of": avoided, "integer": integer}
        language = numerals(low, high, max_digits=limit, **options)
        centres = [Decimal(0), *(bound.value for bound in (low, high) if bound)]
        for text in spellings_near(centres, step):
            if not (limit and text.startswith("-") and Decimal(text) == 0):
                valid = is_valid(text, low, high, step, avoided) and not (integer and "." in text)
                assert (text in language) == valid, (text, low, high, options)
        for text in [] if language.is_empty() else samples(language, 12):
            assert JSON_NUMBER.fullmatch(text)
            assert is_valid(text, low, high, step, avoided), (text, low, high, options)


def test_what_python_writes_for_a_float_is_judged_rightly():
    rng = random.Random(0)
    for _ in range(100):
        low, high = random_bound(rng), random_bound(rng)
        language = numerals(low, high)
        floats = [rng.uniform(-10, 10) * 10.0 ** rng.randint(-25, 25) for _ in range(20)]
        for text in map(json.dumps, [*floats, 1e-7, 0.99e-7, 3.5e20, 3.6e20, -0.0, 5e-324, 1e308]):
            assert (text in language) == is_valid(text, low, high, None), (text, low, high)


@pytest.mark.parametrize(
    ("step", "accepted", "rejected"),
    [
        ("1", ["1.0", "-0.0", "1e+22", "1.2345678901234567e+16"], ["1.5", "1e-07", "1.25e1"]),
        ("0.5", ["1e+308", "2.5"], ["2.25"]),
        ("1e-8", ["1e-07", "2.5e-07", "1e-08"], ["2.55e-07", "1e-09"]),
        ("1000000", ["0", "3000000", "3000000.0", "1e+22"], ["300000", "3000001"]),
    ],
)
def test_multiples_may_be_written_as_floats(step, accepted, rejected):
    grammar = native(numerals(None, None, multiple_of=Decimal(step)))
    assert [text for text in accepted + rejected if grammar.accepts(text)] == accepted


def test_the_largest_and_smallest_floats_are_exact_bounds():
    largest = Decimal(repr(sys.float_info.max))
    grammar = native(numerals(at_least("5e-324"), Bound(largest, False)))
    accepted = ["5e-324", "1.7976931348623156e+308", str(int(largest) - 1), "0." + "0" * 323 + "5"]
    rejected = ["4e-324", "1.7976931348623157e+308", str(int(largest)), "0." + "0" * 324 + "9", "0"]
    assert [text for text in accepted + rejected if grammar.accepts(text)] == accepted


def test_a_bound_of_three_hundred_digits_is_exact():
    bound = 7**360
    grammar = native(numerals(None, at_least(bound), integer=True))
    for power in (0, 100, 200, 303):
        assert grammar.accepts(str(bound - 10**power))
        assert not grammar.accepts(str(bound + 10**power))


def test_digits_can_be_limited_without_losing_the_range():
    assert "9" * 5 in numerals(None, None, max_digits=5)
    assert "9" * 6 not in numerals(None, None, max_digits=5)
    assert "0." + "1" * 6 not in numerals(None, None, max_digits=5)
    assert "1" + "0" * 9 in numerals(at_least("1e9"), None, max_digits=5)


@pytest.mark.parametrize("limits", [("0", None), ("1", "65535"), ("-90", "90"), ("0", "1")])
def test_a_plain_range_is_a_plain_expression(limits):
    low, high = (limit and at_least(limit) for limit in limits)
    assert len(rules_of(numerals(low, high, max_digits=20))) <= 3


def test_a_bound_or_step_beyond_reason_is_over_budget():
    with pytest.raises(OverBudgetError):
        numerals(at_least("1e999999999"), None)
    with pytest.raises(OverBudgetError):
        numerals(None, None, multiple_of=Decimal("0.123456789"))
