import calendar
import ipaddress
import itertools
import random
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from structgen.compiler.jsonschema.formats import datetimes_between, format_language
from structgen.errors import ConstraintError
from structgen.validation.formats import conforms
from tests.support.languages import gbnf_of, native, samples

EXAMPLES = {
    "date": (["2024-02-29", "2000-02-29"], ["2023-02-29", "1900-02-29", "2024-04-31", "2024-1-01"]),
    "time": (
        ["09:30:00Z", "23:59:60z", "00:00:00.123-08:00"],
        ["09:30:00", "22:59:60Z", "24:00:00Z"],
    ),
    "date-time": (
        ["2031-07-04t09:30:00.25+02:00"],
        ["2031-07-04 09:30:00Z", "2031-06-31T09:30:00Z"],
    ),
    "duration": (["P1Y2M3DT4H5M6S", "PT36H", "P2W"], ["P", "PT", "P1D2H", "P1Y2W", "P2D1Y"]),
    "time-local": (["09:30", "09:30:00.5"], ["09:30:00Z", "24:00", "9:30"]),
    "date-time-local": (["2031-07-04T09:30:00", "2031-07-04 09:30"], ["2031-07-04T09:30:00Z"]),
    "iso-time": (["09:30", "09:30:00Z", "09:30:00+0200"], ["09", "09:30:00+2"]),
    "iso-date-time": (["2031-07-04T09:30:00", "2031-07-04T09:30Z"], ["2031-06-31T09:30:00"]),
    "iso-duration": (["P1Y35D", "-PT1H0.5S", "P1W2D"], ["P", "PT", "P1DT", "P2D1Y"]),
    "email": (
        ["a.b+c@mail.example.org", '"a b"@x.org', "a@[10.0.0.1]", "a@[IPv6:::1]", "a" * 64 + "@x"],
        ["a..b@x.org", ".a@x.org", "a@-x.org", "a@x..org", "a", "é@x.org", "a" * 65 + "@x"],
    ),
    "idn-email": (["почта@пример.рф"], ["почта"]),
    "hostname": (
        ["localhost", "xn--p1ai", "a" * 63 + ".com", "ec2-1-2-3-4.eu-west-1.compute.example.com"],
        ["", "-a.com", "a_b.com", "a" * 64 + ".com", ".".join(["a" * 63] * 4), "a..b"],
    ),
    "idn-hostname": (["пример.рф"], ["-пример", "a b"]),
    "ipv4": (["0.10.199.255"], ["1.2.3.256", "01.2.3.4", "1.2.3"]),
    "ipv6": (["::", "1::8", "::ffff:1.2.3.4"], ["1::2::3", ":1", "12345::", "fe80::1%eth0"]),
    "uri": (
        ["https://u:p@[::1]:80/a%20b?c=d#e", "urn:isbn:1", "file:///etc", "mailto:a@b"],
        ["//host/a", "http://a b", "http://a/%2", "http://é.fr", "http://h:x/", "a:#b#c"],
    ),
    "uri-reference": (["", "../a?b", "//host", "#top", "a/b:c"], ["\\a", "1:b", "a b"]),
    "iri": (["http://é.fr/道?\ue000"], ["/道", "http://a/\ue000"]),
    "iri-reference": (["道/é#ü"], ["道\\"]),
    "uri-template": (["/users/{id}{?q,page:3}{/path*}"], ["/users/{id", "{}", "{a:0}"]),
    "uuid": (["3F2B8C1E-5d4a-4b6f-9a70-1c2d3e4f5a6b"], ["3f2b8c1e5d4a4b6f9a701c2d3e4f5a6b"]),
    "json-pointer": (["", "/a~0b//0"], ["a", "/a~2", "/~"]),
    "relative-json-pointer": (["0", "12/a", "1#"], ["01", "/a", "1#/a", "-1"]),
    "regex": ([r"^(?:[a-z0-9_-]+\.)*(a|b){2,10}?$", r"(?!x)\d+"], ["(a", "[z-a]", "a{3,2}", "*"]),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_llama_cpp_holds_a_format(name):
    accepted, rejected = EXAMPLES[name]
    grammar = native(format_language(name).language)
    assert [text for text in accepted + rejected if grammar.accepts(text)] == accepted


@pytest.mark.parametrize("name", [name for name in EXAMPLES if not name.startswith("idn-")])
def test_an_exact_format_admits_only_what_the_validator_admits(name):
    known = format_language(name)
    assert known.inexact is None
    assert [text for text in samples(known.language, 150) if not conforms(text, name)] == []


def test_what_is_not_exact_is_declared_and_what_is_unknown_is_left_alone():
    assert format_language("idn-hostname").inexact
    assert format_language("idn-email").inexact
    assert format_language("colour") is None


@pytest.mark.parametrize("name", ["date-time", "email", "hostname", "uri"])
def test_a_common_format_is_short_in_print(name):
    assert len(gbnf_of(format_language(name).language)) < 2000


def test_dates_follow_the_calendar():
    dates = format_language("date").language.dfa
    assert all((f"{year:04}-02-29" in dates) == calendar.isleap(year) for year in range(10_000))
    for month, day in itertools.product(range(14), range(33)):
        exists = 1 <= month <= 12 and 1 <= day <= calendar.monthrange(2023, month)[1]
        assert (f"2023-{month:02}-{day:02}" in dates) == exists


def test_every_layout_of_an_ipv6_address_is_judged_as_python_judges_it():
    addresses = format_language("ipv6").language
    for before, after, gap, tail in itertools.product(range(9), range(9), (":", "::"), (0, 1)):
        text = ":".join(["a"] * before) + gap + ":".join(["1"] * after + ["1.2.3.4"] * tail)
        try:
            valid = bool(ipaddress.IPv6Address(text).version)
        except ValueError:
            valid = False
        assert (text in addresses) == valid, text


def test_a_range_of_dates_holds_each_day_in_it():
    days = [str(date(2023, 12, 30) + timedelta(days=n)) for n in range(64)]
    assert datetimes_between("date", days[0], days[-1]).words(100) == days
    assert "9999-12-31" in datetimes_between("date", days[0], None)
    assert "2023-12-31" not in datetimes_between("date", None, days[0])
    assert datetimes_between("date", days[1], days[0]).is_empty()


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("date-time", "2026-03-01T00:00:00Z", "2026-03-09T12:00:00+05:30"),
        ("date-time", "2025-12-31T23:59:59.5-08:00", "2026-01-01T08:00:02.25Z"),
        ("time", "09:00:00+02:00", "17:30:00+02:00"),
        ("time", "00:30:00+02:00", "23:00:00-03:00"),
    ],
)
def test_a_range_of_times_holds_nothing_outside_it(name, least, most):
    def instant(text):
        return datetime.fromisoformat(("2000-01-15T" if name == "time" else "") + text.upper())

    language = datetimes_between(name, least, most)
    assert least in language
    assert most in language
    for text in samples(language, 300):
        assert instant(least) <= instant(text.replace("23:59:60", "23:59:59")) <= instant(most)


def test_a_date_time_near_a_limit_is_exact_in_utc_and_in_the_offset_of_the_limit():
    limit, rng = datetime.fromisoformat("2026-01-01T01:00:00+05:30"), random.Random(0)
    until = datetimes_between("date-time", None, limit.isoformat())
    for seconds in [-1, -0.5, 0, 0.5, 1, *(rng.randint(-(10**5), 10**5) for _ in range(50))]:
        for zone in (UTC, limit.tzinfo):
            text = (limit + timedelta(seconds=seconds)).astimezone(zone).isoformat()
            assert (text in until) == (seconds <= 0)
    earlier = (limit - timedelta(days=3)).astimezone(timezone(timedelta(hours=-7)))
    assert earlier.isoformat() in until


@pytest.mark.parametrize(("name", "limit"), [("date", "2026-02-30"), ("email", "a@b.c")])
def test_a_limit_that_means_nothing_is_refused(name, limit):
    with pytest.raises(ConstraintError, match=name):
        datetimes_between(name, limit, None)
