"""The language of texts that hold some phrases, avoid others, and keep to a word count."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from structgen.compiler.automata.expressions import ANY_TEXT
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.unicode import SPACELESS, WHITESPACE, in_either_case, with_property
from structgen.compiler.gbnf.tree import Expr, chars, choice, optional, repeat, sequence
from structgen.errors import ConstraintError
from structgen.text.charset import CharSet

_APOSTROPHES = CharSet.of("'’")
_SPACE = chars(WHITESPACE)
_SHARED_LETTERS = 2


def phrase_language(must: Sequence[str], never: Sequence[str], max_words: int | None) -> Language:
    """Return the texts that say all of `must` and none of `never`, in `max_words` or fewer.

    A text says a phrase if it holds the phrase's characters in order, and:

    - each may be in either case (simple case folding), and ' and ’ stand for each other;
    - the phrase may be composed (NFC) or decomposed (NFD);
    - any run of whitespace stands for the whitespace inside it, and that around it is ignored;
    - where the phrase begins or ends with a word character, no word character touches that end.

    A word character is a letter, mark or digit (\\p{L}, \\p{M}, \\p{N}) of a script that has
    spaces. So "cat" is in "a cat's" but not in "cats", and "猫" is in "子猫が".

    Words are counted as `str.split` counts them.
    """
    language = ~_any_of(never) if never else Language.anything()
    for phrase in must:
        language &= _any_of([phrase])
    return language if max_words is None else language & _at_most(max_words)


def _at_most(words: int) -> Language:
    word = repeat(chars(~WHITESPACE), 1)
    more = repeat(sequence(repeat(_SPACE, 1), word), 0, words - 1)
    return Language.from_expr(
        sequence(repeat(_SPACE), optional(sequence(word, more, repeat(_SPACE))))
    )


def _any_of(phrases: Iterable[str]) -> Language:
    forms = dict.fromkeys(
        unicodedata.normalize(form, " ".join(phrase.split()))
        for phrase in phrases
        for form in ("NFC", "NFD")
    )
    if "" in forms:
        raise ConstraintError("A phrase to say or to avoid is empty.", hint="Leave it out.")
    boundary = optional(sequence(ANY_TEXT, chars(~_word_characters())))
    whole = [_parts(form) for form in forms if form[0] in _word_characters()]
    loose = [_parts(form) for form in forms if form[0] not in _word_characters()]
    expr = choice(sequence(boundary, _factored(whole)), sequence(ANY_TEXT, _factored(loose)))
    return Language.from_dfa(Language.from_expr(expr).dfa)


def _parts(phrase: str) -> list[Expr]:
    """Return an expression for each character of the phrase, and one for the text after it."""
    boundary = optional(sequence(chars(~_word_characters()), ANY_TEXT))
    return [*map(_like, phrase), boundary if phrase[-1] in _word_characters() else ANY_TEXT]


def _factored(phrases: list[list[Expr]], depth: int = 0) -> Expr:
    """Join the phrases with their first letters shared, which keeps the NFA subsets small."""
    if depth == _SHARED_LETTERS:
        return choice(*(sequence(*parts[depth:]) for parts in phrases))
    groups: defaultdict[Expr, list[list[Expr]]] = defaultdict(list)
    for parts in phrases:
        groups[parts[depth]].append(parts)
    return choice(*(sequence(head, _factored(group, depth + 1)) for head, group in groups.items()))


def _like(character: str) -> Expr:
    if character == " ":
        return repeat(_SPACE, 1)
    return chars(
        _APOSTROPHES if character in _APOSTROPHES else in_either_case(CharSet.of(character))
    )


@cache
def _word_characters() -> CharSet:
    categories = (with_property(name) or CharSet() for name in "LMN")
    return CharSet.of_ranges(span for each in categories for span in each.ranges) - SPACELESS
