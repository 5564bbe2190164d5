"""Matches ECMA-262 patterns with regress, and checks rules on a text's words.

A user's pattern can take for ever to match, so validator.py runs it in another process.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from structgen.errors import ConstraintError
from structgen.text.exact_json import dumps

if TYPE_CHECKING:
    from regress import Regex

_ESCAPE = r"\\(?:[pPu]\{[^}]*\}|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?P=\w+\)|\(\?P<|\(\?[ims]+\)|\{{\d+(?:,\d*)?\}}|.",
    re.DOTALL,
)
_CLASS_TOKEN = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_SHORTHAND_CLASS = re.compile(r"\\[dDsSwWpP]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_RESPELLED = {
    r"\A": "(?<![^])",
    r"\Z": "(?![^])",
    r"\z": "(?![^])",
    "(?P<": "(?<",
    "{": r"\{",
    "}": r"\}",
    "]": r"\]",
}
# In Thai, Chinese, Japanese and the like, a word may end after any character.
_SPACELESS = (
    "\u0e00-\u109f\u1780-\u17ff\u1950-\u19ff\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\u312f"
    "\u3190-\ua4cf\ua980-\ua9ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_WORD_CHARACTER = rf"(?![{_SPACELESS}])[\p{{L}}\p{{M}}\p{{N}}]"
_ALIKE = {" ": " ", "'": "['’]", "’": "['’]"}


def occurs(pattern: str, text: str) -> bool:
    """Whether a pattern matches anywhere in a text, which is JSON Schema's sense of a match."""
    return _compile(pattern, "{}").find(_encodable(text)) is not None


def matches_whole(pattern: str, text: str) -> bool:
    _compile(pattern, "{}")  # `a)(b` would pass once it is wrapped.
    return _compile(pattern, "^(?:{})$").find(_encodable(text)) is not None


def is_pattern(text: str) -> bool:
    """Whether the text is ECMA-262 as it stands, with none of Python's additions."""
    from regress import Regex, RegressError

    try:
        Regex(_encodable(text))
    except RegressError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _compile(pattern: str, frame: str) -> "Regex":
    from regress import Regex, RegressError

    source = frame.format(_translate(_encodable(pattern)))
    try:
        return Regex(source, "u")  # `\p` needs this flag, under which some real patterns fail.
    except RegressError:
        try:
            return Regex(source)
        except RegressError as error:
            raise ConstraintError(f"The pattern {pattern} is not valid: {error}.") from None


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def _translate(pattern: str) -> str:
    """Rewrite Python's additions to regexes, and the common liberties that the u flag forbids."""
    written = []
    # `(?i)` lasts to the end of its group; ECMA-262 has only `(?i:…)`, which must not span a `|`.
    open_flags: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token.startswith("(?P="):
            written.append(rf"\k<{token[4:-1]}>")
        elif token.startswith("(?") and token.endswith(")"):
            open_flags[-1].append(token[:-1] + ":")
            written.append(open_flags[-1][-1])
        elif token == "|":
            written += [")" * len(open_flags[-1]), "|", *open_flags[-1]]
        elif token == ")" and len(open_flags) > 1:
            written.append(")" * (len(open_flags.pop()) + 1))
        elif token.startswith("[") and token.endswith("]"):
            written.append(_strict_class(token))
        else:
            if token.startswith("("):
                open_flags.append([])
            written.append(_RESPELLED.get(token) or _strict_escape(token))
    return "".join(written) + ")" * len(open_flags[0])


def _strict_class(source: str) -> str:
    tokens = _CLASS_TOKEN.findall(source)
    for index, token in enumerate(tokens):
        if token == "-" and any(map(_SHORTHAND_CLASS.match, tokens[index - 1 : index + 2])):
            tokens[index] = r"\-"
    return "".join(map(_strict_escape, tokens))


def _strict_escape(token: str) -> str:
    needless = len(token) == 2 and token[0] == "\\" and not (token.isascii() and token[1].isalnum())
    return rf"\u{{{ord(token[1]):x}}}" if needless else token


def word_problems(
    text: str, must_say: Sequence[str], never_say: Sequence[str], max_words: int | None
) -> list[str]:
    """Return the rules on words that a text breaks, worded as in `Problem.message`."""
    problems = phrase_faults(text, must_say, wanted=True)
    problems += phrase_faults(text, never_say, wanted=False)
    if max_words is not None and (count := len(text.split())) > max_words:
        problems.append(f"must have at most {max_words} words, not {count}")
    return problems


def phrase_faults(text: str, phrases: Sequence[str], *, wanted: bool) -> list[str]:
    """Return a message for each phrase that a text lacks or, if not `wanted`, contains.

    A phrase counts as whole words, in either case, however it is spaced or composed.
    """
    verb, spaced = "must say" if wanted else "must not say", " ".join(text.split())
    return [
        f"{verb} {dumps(phrase)}"
        for phrase in phrases
        if occurs(_pattern(phrase), spaced) != wanted
    ]


@functools.lru_cache(maxsize=1024)
def _pattern(phrase: str) -> str:
    """Return a phrase's pattern. It has no repeat, so it cannot backtrack."""
    spaced = " ".join(phrase.split())
    forms = dict.fromkeys(unicodedata.normalize(form, spaced) for form in ("NFC", "NFD"))
    return "|".join(map(_whole_words, forms))


def _whole_words(phrase: str) -> str:
    body = "".join(_ALIKE.get(each) or rf"\u{{{ord(each):x}}}" for each in phrase)
    before = f"(?<!{_WORD_CHARACTER})" if occurs(_WORD_CHARACTER, phrase[:1]) else ""
    after = f"(?!{_WORD_CHARACTER})" if occurs(_WORD_CHARACTER, phrase[-1:]) else ""
    return f"{before}(?i:{body}){after}"
