from datetime import date

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from structgen.text.dates import find_dates


def readings(text, locale=None):
    return [each.readings for each in find_dates(text, locale)]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-04-23", "2026/4/23", "23.04.2026", "04/23/2026", "23/04/26", "20260423"),
        *("23 April 2026", "23rd of April, 2026", "Apr. 23, 2026", "23-APR-26", "23APR2026"),
        *("23 апреля 2026", "23. April 2026", "23 de abril de 2026", "2026. április 23"),
        *("23 अप्रैल 2026", "٢٣/٠٤/٢٠٢٦", "23 tháng 4 năm 2026", "2026년 4월 23일"),
        *("2026年4月23日", "二〇二六年四月二十三日", "令和8年4月23日"),
    ],
)
def test_a_date_with_one_reading(written):
    [found] = find_dates(f"Due: {written}, at 10:30.")
    assert found.readings == ("2026-04-23",)
    assert found.span == (5, 5 + len(written))


@pytest.mark.parametrize(
    "text", ["31/02/2026", "29 Feb 2026", "May 2026", "3 May 12:30", "10.1.12.10", "3 eggs 2026"]
)
def test_what_is_no_whole_real_date_is_passed_over(text):
    assert readings(text) == []


def test_an_ambiguous_date_follows_the_rest_of_the_text_but_keeps_both_readings():
    assert readings("03/04/2026") == [("2026-04-03", "2026-03-04")]
    assert readings("03/04/2026-12/25/2026") == [("2026-03-04", "2026-04-03"), ("2026-12-25",)]


@pytest.mark.parametrize(
    ("locale", "expected"), [("en_US", "2005-03-04"), ("en_GB", "2005-04-03"), ("ja", "2003-04-05")]
)
def test_a_locale_settles_the_order(locale, expected):
    assert readings("03/04/05", locale) == [(expected,)]


def test_a_locale_settles_a_month_that_two_languages_name_alike():
    assert readings("5 listopada 2026") == [("2026-11-05", "2026-10-05")]
    assert readings("5 listopada 2026", "hr") == [("2026-10-05",)]


def test_two_digit_years_lie_between_1950_and_2049():
    assert readings("1 Jan 50, 1 Jan 49") == [("1950-01-01",), ("2049-01-01",)]


@given(
    st.dates(date(1950, 1, 1), date(2049, 12, 31)),
    st.sampled_from(["en_US", "en_GB", "de", "fr", "es", "pt_BR", "ru", "tr", "fi", "zh", "ko"]),
    st.sampled_from(["short", "long"]),
)
def test_what_a_locale_writes_is_read_back(day, locale, length):
    assert readings(format_date(day, length, locale), locale) == [(day.isoformat(),)]
