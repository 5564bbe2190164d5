"""Finds where a model starts to make the same calls again, as small ones do until stopped."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

_BEFORE_A_CALL = re.compile(r'\s*(\{\s*"calls"\s*:\s*\[|,)\s*')
_DECODER = json.JSONDecoder(parse_float=Decimal)


def without_repeats(text: str, max_calls: int) -> str | None:
    """The answer up to its first repeated call, if it went on until it had to stop.

    One that stops by itself may mean its repeats, as in throwing a die twice.
    """
    calls = list(_calls(text))
    if len(calls) == max_calls:
        for number, (call, _) in enumerate(calls):
            if any(call == earlier for earlier, _ in calls[:number]):
                return text[: calls[number - 1][1]] + "]}"
    return None


def _calls(text: str) -> Iterator[tuple[object, int]]:
    """Each with where it ends."""
    end = 0
    while lead := _BEFORE_A_CALL.match(text, end):
        try:
            call, end = _DECODER.raw_decode(text, lead.end())
        except (ValueError, RecursionError):
            return
        yield call, end
