"""The runs of a document: what a verbatim field may hold, and where a value stands."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from structgen.compiler.automata.budget import unlimited
from structgen.compiler.automata.dfa import explore
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.pieces import Pieces
from structgen.compiler.automata.scripts import SPACELESS
from structgen.compiler.automata.suffixes import suffix_automaton

_SURROGATE = re.compile("[\ud800-\udfff]")


def runs_of(text: str) -> Language:
    """Each stretch of the text from one border to another, with no space at either end.

    Whitespace is folded to one space. There is a border everywhere but inside a word, which is
    letters and digits of scripts that have spaces, and before a combining mark.
    """
    folded = _SURROGATE.sub("\ufffd", " ".join(text.split()))
    edges = suffix_automaton(_pieces(folded))
    after_space = {row[" "] for row in edges if " " in row}
    edges[0].pop(" ", None)

    def accepts(state: int) -> bool:
        return state != 0 and state not in after_space

    return Pieces(*explore(0, lambda state: edges[state].items(), accepts, unlimited()))


def locate(text: str, value: str) -> tuple[int, int] | None:
    """The span of the value in the text, whatever whitespace stands between its words.

    The first match from border to border; else the first of all; else the same, ignoring case.
    """
    if not (words := value.split()):
        return None
    for flags in (re.NOFLAG, re.IGNORECASE):
        first = None
        for start, end in _spans(re.compile(r"\s+".join(map(re.escape, words)), flags), text):
            if _is_border(text, start) and _is_border(text, end):
                return start, end
            first = first or (start, end)
        if first:
            return first
    return None


def _spans(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Those that overlap too."""
    match = pattern.search(text)
    while match:
        yield match.span()
        match = pattern.search(text, match.start() + 1)


def _pieces(text: str) -> list[str]:
    """The text cut at every border."""
    present = set(text)
    letters = _any_of(filter(_is_letter, present))
    marks = _any_of(filter(_is_mark, present))
    return re.findall(rf"{letters}(?:{letters}|{marks})*| |.{marks}*", text)


def _any_of(characters: Iterable[str]) -> str:
    """No whitespace but a space is left in the text, so a tab keeps the class from being empty."""
    return f"[\t{''.join(sorted(characters))}]"


def _is_border(text: str, at: int) -> bool:
    if at in (0, len(text)) or text[at - 1].isspace():
        return True
    before = at - 1
    while before and _is_mark(text[before]):
        before -= 1
    return not (_is_mark(text[at]) or (_is_letter(text[at]) and _is_letter(text[before])))


def _is_letter(character: str) -> bool:
    return character.isalnum() and character not in SPACELESS


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
