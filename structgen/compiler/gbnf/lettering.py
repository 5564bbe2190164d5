"""Which characters of a set people like to see in made-up text."""

import random
import string
from functools import lru_cache

from structgen.text.charset import CharSet

_CONSONANTS, _VOWELS = "bcdfghklmnprstv", "aeiou"
_LOWER_CASE = CharSet.between("a", "z")
DIGITS = CharSet.between("0", "9")
EXPONENT = CharSet.of("Ee")
MINUS = CharSet.of("-")
_PUNCTUATION = string.punctuation.replace("\\", "")
_DRAWS_FOR_A_LETTER = 30
_MOST_APPEAL = 8.0
_APPEAL_OF_MINUS = 0.3
LEAST_APPEAL = 0.002


@lru_cache(maxsize=4096)
def _favourites(members: CharSet) -> str:
    for group in (string.ascii_letters + string.digits, _PUNCTUATION, " "):
        if found := "".join(character for character in group if character in members):
            return found
    return ""


@lru_cache(maxsize=4096)
def spells_words(members: CharSet) -> bool:
    return not _LOWER_CASE - members


@lru_cache(maxsize=4096)
def appeal(members: CharSet) -> float:
    """The weight of an option that begins with `members`. Escapes and controls weigh little."""
    if members == EXPONENT:
        return LEAST_APPEAL
    if members == MINUS:
        return _APPEAL_OF_MINUS
    if favourites := _favourites(members):
        return min(len(favourites), _MOST_APPEAL)
    return 1.0 if members.ranges[-1][1] > 0xA0 else LEAST_APPEAL


def plainest(members: CharSet) -> str:
    return _favourites(members)[:1] or chr(members.ranges[0][0])


def pick(members: CharSet, before: str, rng: random.Random) -> str:
    """A character to follow `before`: of something like a word, where the set allows."""
    if spells_words(members):
        if before[-4:].isalpha() and " " in members and rng.random() < 0.15:
            return " "
        return rng.choice(_VOWELS if before and before[-1] in _CONSONANTS else _CONSONANTS)
    if favourites := _favourites(members):
        return rng.choice(favourites)
    draws = (chr(rng.randint(*rng.choice(members.ranges))) for _ in range(_DRAWS_FOR_A_LETTER))
    return next(filter(str.isprintable, draws), chr(members.ranges[-1][1]))
