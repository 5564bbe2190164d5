"""Characters as a JSON string writes them."""

from collections.abc import Sequence
from itertools import groupby

from structgen.compiler.gbnf.tree import (
    NEVER,
    Choice,
    Expr,
    Literal,
    chars,
    choice,
    repeat,
    sequence,
)
from structgen.compiler.gbnf.trie import trie
from structgen.compiler.jsonschema.emission.book import JsonBook
from structgen.errors import ConstraintError
from structgen.text.charset import ANY, CharSet
from structgen.text.exact_json import dumps

QUOTE = Literal('"')

_ESCAPED = CharSet.between("\0", "\x1f") | CharSet.of('"\\')
_HEX = chars(CharSet.of("0123456789abcdefABCDEF"))
_LONGEST_INLINE = 12


def quoted(text: str) -> str:
    if not text.isascii() and not all(character in ANY for character in text):
        raise ConstraintError(
            f"The schema names the text {text!a}, which has half of a surrogate pair.",
            hint="Write the whole character, or remove it.",
        )
    return dumps(text)


class Spelling:
    """Free text may use any escape. A limited character has one spelling, the shortest.

    That is why a key that is not declared cannot be a declared one in disguise.
    """

    def __init__(self, book: JsonBook) -> None:
        self._book = book
        self._sets: dict[CharSet, Expr] = {}
        self._departures: dict[str, Expr] = {}
        any_escape = choice(chars(CharSet.of('"\\/bfnrt')), sequence(Literal("u"), _code_unit()))
        self._char = book.add("char", choice(chars(~_ESCAPED), sequence(Literal("\\"), any_escape)))
        self._rest = sequence(repeat(self._char), QUOTE)
        self.string = book.add("string", sequence(QUOTE, self._rest))

    def character(self, members: CharSet) -> Expr:
        if (known := self._sets.get(members)) is None:
            known = self._sets[members] = self._char if members == ANY else self._limited(members)
        return known

    def any_key_but(self, named: Sequence[str], name: str) -> Expr:
        if not named:
            return self.string
        self._book.work.spend(sum(map(len, named)))
        return sequence(QUOTE, self._none_of(sorted(named), name))

    def _limited(self, members: CharSet) -> Expr:
        plain, escaped = chars(members - _ESCAPED), members & _ESCAPED
        if not escaped:
            return plain
        if len(escaped) == 1 and plain == NEVER:
            return Literal(_escape(next(iter(escaped))))
        if (escapes := self._sets.get(escaped)) is None:
            spellings = trie(map(_escape, escaped), self._book, "escape")
            escapes = self._sets[escaped] = self._book.shared("escape", spellings)
        return choice(plain, escapes)

    def _none_of(self, words: list[str], name: str) -> Expr:
        """The rest of a string, through its closing quote, that is none of the sorted `words`."""
        root = self._book.reserve(name)
        pending = [(root, words, 0)]

        def after(group: list[str], depth: int, inlined: int) -> Expr:
            if inlined == _LONGEST_INLINE:
                rule = self._book.reserve(name)
                pending.append((rule, group, depth))
                return rule
            longer = (word for word in group if len(word) > depth)
            branches = {first: list(rest) for first, rest in groupby(longer, lambda w: w[depth])}
            options = [self._departure("".join(branches))]
            if len(group[0]) > depth:
                options.append(QUOTE)
            for first, rest in branches.items():
                onward = after(rest, depth + 1, inlined + 1)
                options.append(sequence(Literal(quoted(first)[1:-1]), onward))
            return options[0] if len(options) == 1 else Choice(tuple(options))

        while pending:
            rule, group, depth = pending.pop()
            self._book.define(rule, after(group, depth, 0))
        return root

    def _departure(self, avoided: str) -> Expr:
        """A character that is none of these, and then anything."""
        if (rule := self._departures.get(avoided)) is None:
            body = sequence(self.character(~CharSet.of(avoided)), self._rest)
            hint = f"not-{avoided[:8]}" if avoided else "longer"
            rule = self._departures[avoided] = self._book.add(hint, body)
        return rule


def _escape(character: str) -> str:
    return dumps(character)[1:-1]


def _code_unit() -> Expr:
    """The digits after a `\\u`: a character of the basic plane, or a whole surrogate pair."""

    def digit(members: str) -> Expr:
        return chars(CharSet.of(members + members.upper()))

    two = repeat(_HEX, 2, 2)
    low = sequence(Literal("\\u"), digit("d"), digit("cdef"), two)
    after_d = choice(sequence(digit("01234567"), two), sequence(digit("89ab"), two, low))
    return choice(
        sequence(digit("0123456789abcef"), repeat(_HEX, 3, 3)), sequence(digit("d"), after_d)
    )
