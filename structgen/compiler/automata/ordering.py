"""Texts by their place in dictionary order."""

from collections.abc import Iterator

from structgen.compiler.automata.alphabet import Alphabet, Mask
from structgen.compiler.automata.dfa import crawl
from structgen.compiler.automata.language import Language
from structgen.text.charset import CharSet

_Comparison = tuple[str, str]
"""What is left of the lower and the upper text, while all so far has equalled them."""


def starting_between(first: str, last: str) -> Language:
    """The texts whose beginning sorts from `first` to `last`. An empty bound is no bound."""
    codes = [ord(character) for character in first + last]
    alphabet = Alphabet(CharSet(((0, end),)) for code in codes for end in (code - 1, code))

    def follow(state: _Comparison) -> Iterator[tuple[Mask, _Comparison]]:
        low, high = state
        for number, members in enumerate(alphabet.classes):
            character = chr(members.ranges[0][0])
            if character >= low[:1] and (not high or character <= high[0]):
                yield 1 << number, (_rest(low, character), _rest(high, character))

    return Language.from_dfa(crawl(alphabet, (first, last), follow, lambda state: not state[0]))


def _rest(bound: str, character: str) -> str:
    return bound[1:] if bound.startswith(character) else ""
