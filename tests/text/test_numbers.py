from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from structgen.errors import UsageError
from structgen.text.exact_json import loads
from structgen.text.numbers import find_numbers


def found(text, locale=None):
    return [(text[slice(*each.span)], *each.readings) for each in find_numbers(text, locale)]


@pytest.mark.parametrize(
    ("written", "reading"),
    [
        ("35,6", "35.6"),
        ("1,234.50", "1234.50"),
        ("1.234,50", "1234.50"),
        ("1.234.567", "1234567"),
        ("1\u202f234,5", "1234.5"),
        ("5 000 000", "5000000"),
        ("1'234.5", "1234.5"),
        ("1,23,456.78", "123456.78"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        (".5", "0.5"),
        ("007", "7"),
        ("−3", "-3"),
        ("-$4.50", "-4.50"),
        ("1.5e-3", "1.5e-3"),
        ("१,२३,४५६", "123456"),
        ("١٢٫٥", "12.5"),
        ("１２．５", "12.5"),
    ],
)
def test_a_number_with_one_reading(written, reading):
    assert found(f"It is {written}, or so.") == [(written, reading)]


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("10-20", ["10", "20"]),
        ("A-1", ["1"]),
        ("- 5 eggs", ["5"]),
        ("No.12", ["12"]),
        ("RM22.25", ["22.25"]),
        ("1.5,2.5", ["1.5", "2.5"]),
        ("12.03.2026", ["12", "3", "2026"]),
        ("2 100", ["2100", "2", "100"]),
        ("2026 100", ["2026", "100"]),
        ("(12.50)", ["-12.50", "12.50"]),
        ("12.50-", ["-12.50", "12.50"]),
        ("(555)", ["555"]),
    ],
)
def test_neighbours_are_told_apart(text, readings):
    assert [reading for _, reading in found(text)] == readings


def test_an_ambiguous_number_follows_the_rest_of_the_text_but_keeps_both_readings():
    assert found("1.234") == [("1.234", "1.234", "1234")]
    assert found("1.234 and 35,6")[0] == ("1.234", "1234", "1.234")


def test_a_locale_settles_only_what_is_ambiguous():
    assert found("1.234; 1,234.50", "de-DE") == [("1.234", "1234"), ("1,234.50", "1234.50")]
    assert found("1.234", "en_US.UTF-8") == [("1.234", "1.234")]


@pytest.mark.parametrize("locale", ["elvish", "xx_YY", "../en"])
def test_an_unknown_locale_is_a_usage_error(locale):
    with pytest.raises(UsageError, match="no locale"):
        find_numbers("", locale)


@given(
    st.decimals(-(10**12), 10**12, places=3),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "en_IN", "ru_RU", "sv_SE"]),
)
def test_what_a_locale_writes_is_read_back(number, locale):
    [(_, reading)] = found(format_decimal(number, locale=locale), locale)
    assert Decimal(reading) == number


@given(st.text("0123456789 .,'-e()٣\u00a0", max_size=20))
def test_every_reading_is_json_and_every_digit_is_covered(text):
    numbers = find_numbers(text)
    assert all(isinstance(loads(r), int | Decimal) for each in numbers for r in each.readings)
    covered = {index for each in numbers for index in range(*each.span)}
    assert covered >= {index for index, character in enumerate(text) if character.isdigit()}
